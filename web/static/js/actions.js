// What an admin can do to a machine.

import { errorMessage, machinePath } from "./api.js";
import { confirmThen, notify, notifyPending } from "./confirm.js";
import { el, facts } from "./dom.js";
import { contentsOf, describeDisk } from "./hardware.js";
import { describeImpact } from "./impact.js";
import { showLogs } from "./logs.js";
import { canEndMaintenance, canStartMaintenance, endMaintenance, startMaintenance } from "./maintenance.js";
import { checkPower, switchPower } from "./power.js";
import { rack } from "./rack.js";
import { canReboot, reboot } from "./rollouts.js";
import { isAdmin, send } from "./session.js";
import { awaitsNetboot } from "./state.js";

function erase([{ name, status: { disk, hasBMC, installedAt } }]) {
  const restart = hasBMC
    ? "Unless it is waiting in the installer, its BMC restarts it."
    : installedAt && "The install begins when it next boots from the network.";
  confirmThen({
    title: `Erase the disk of ${name}?`,
    body: [
      facts(["Disk", disk.path], ["Kind", describeDisk(disk)], ["Serial", disk.serial], ["Holds", el("b", contentsOf(disk))]),
      el("p", "This permits one install, on this disk only. What it holds cannot be brought back."),
      restart && el("p", restart),
    ],
    details: () => send("GET", machinePath(name, "impact"))
      .catch((error) => ({ unknown: errorMessage(error) })).then((impact) => ({ parts: describeImpact(impact) })),
    name,
    verb: "Erase and install",
    dangerous: true,
    // The disk is the one shown, so the daemon refuses if the target has changed since.
    async act() {
      const { status } = await send("POST", machinePath(name, "install"), { erase: true, disk, netboot: hasBMC });
      return status.chore
        ? `${name} is leaving the cluster, to be installed on ${disk.path}.`
        : `${name} may now be installed on ${disk.path}.`;
    },
  });
}

// This destroys nothing and may be urgent, so it asks no question.
const cancel = (what, part) => ([{ name }]) => {
  notifyPending(`Cancelling the ${what} of ${name}…`);
  send("DELETE", machinePath(name, part))
    .then(() => notify(`The ${what} of ${name} is no longer armed.`), (error) => notify(errorMessage(error)));
};

function approve([{ name, status: { agentKey } }]) {
  confirmThen({
    title: `Approve ${name}?`,
    body: [el("p", `${name} will receive the cluster's keys. Check that its console shows this key:`), el("code.key", agentKey)],
    verb: "Approve",
    async act() {
      await send("POST", machinePath(name, `approve?key=${agentKey}`));
      return `${name} is approved.`;
    },
  });
}

const hasBMC = ({ status }) => status.hasBMC;

/** What works on several machines as on one: a label, the action, and which machines it applies to. */
const shared = [
  ["Reboot…", reboot, canReboot],
  ["Start maintenance…", startMaintenance, canStartMaintenance],
  ["End maintenance…", endMaintenance, canEndMaintenance],
  ["Check power", checkPower, hasBMC],
  ["Power on…", switchPower("on"), hasBMC],
  ["Power off…", switchPower("off"), hasBMC],
  ["Power cycle…", switchPower("cycle"), hasBMC],
];

// A button may outlive the view that it was made from, so it looks the machine up when pressed.
const button = (style, label, { name }, action) =>
  el(`button.${style}`, { "data-key": `${name} ${label}`, onclick: () => action([rack.machines.get(name)]) }, label);

/** The label and the action that get a stuck machine going, if there are any. */
function fixFor(machine) {
  const { diagnosis, disk } = machine.status;
  if (diagnosis?.cause === "needs-approval") return ["Approve…", approve];
  if (diagnosis?.cause === "disk-not-blank" && disk) return ["Erase and install…", erase];
  if (["no-dhcp", "powered-off"].includes(diagnosis?.cause) && hasBMC(machine)) return ["Power on…", switchPower("on", awaitsNetboot(machine))];
  if (awaitsNetboot(machine) && hasBMC(machine)) return ["Power cycle…", switchPower("cycle", true)];
  return [];
}

export function fixButton(machine) {
  const [label, action] = fixFor(machine);
  return isAdmin() && label && button("primary", label, machine, action);
}

export const cancelEraseButton = (machine) => isAdmin() && button("primary", "Cancel the erase", machine, cancel("erase", "install"));

export const cancelWipeButton = (machine) => isAdmin() && button("primary", "Cancel the wipe", machine, cancel("wipe", "wipe"));

export function actionButtons(machine) {
  const { agentKey, disk, dropped, installedAt } = machine.status;
  return isAdmin() && [
    fixButton(machine),
    agentKey && button("plain", "Logs", machine, showLogs),
    shared.filter(([label, , applies]) => applies(machine) && label !== fixFor(machine)[0])
      .map(([label, action]) => button("plain", label, machine, action)),
    installedAt && disk && !dropped && button("plain", "Reinstall…", machine, erase),
  ];
}

/** The actions that apply to any of the machines that chosen returns. */
export function buttonsForSeveral(chosen) {
  const machines = chosen();
  return shared.filter(([, , applies]) => machines.some(applies))
    .map(([label, action]) => el("button", { "data-key": `chosen ${label}`, onclick: () => action(chosen()) }, label));
}
