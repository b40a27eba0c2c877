// What an admin can do to a machine.

import { call, errorMessage, machinePath } from "./api.js";
import { confirmThen, notify } from "./confirm.js";
import { byId, el, facts } from "./dom.js";
import { contentsOf, describeDisk } from "./hardware.js";
import { describeImpact } from "./impact.js";
import { rack } from "./rack.js";
import { isAdmin, session } from "./session.js";

// This outlasts the daemon's own limit on a BMC.
const timeoutMs = 120_000;

const send = (method, name, part, body) =>
  call(machinePath(name, part), { method, body, token: session.token, signal: AbortSignal.timeout(timeoutMs) });

function erase({ name, status: { disk, hasBMC, installedAt } }) {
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
    details: send("GET", name, "impact").catch((error) => ({ unknown: errorMessage(error) })).then(describeImpact),
    name,
    verb: "Erase and install",
    dangerous: true,
    // The disk is the one shown, so the daemon refuses if the target has changed since.
    async act() {
      const { status } = await send("POST", name, "install", { erase: true, disk, netboot: hasBMC });
      return status.chore
        ? `${name} is leaving the cluster, to be installed on ${disk.path}.`
        : `${name} may now be installed on ${disk.path}.`;
    },
  });
}

// This destroys nothing and may be urgent, so it asks no question.
function cancelErase({ name }) {
  send("DELETE", name, "install")
    .then(() => notify(`The erase of ${name} is no longer armed.`), (error) => notify(errorMessage(error)));
}

function approve({ name, status: { agentKey } }) {
  confirmThen({
    title: `Approve ${name}?`,
    body: [el("p", `${name} will receive the cluster's keys. Check that its console shows this key:`), el("code.key", agentKey)],
    verb: "Approve",
    async act() {
      await send("POST", name, `approve?key=${agentKey}`);
      return `${name} is approved.`;
    },
  });
}

const switchPower = (action, verb) => ({ name }) =>
  confirmThen({
    title: `${verb} ${name}?`,
    body: [
      action !== "on" && el("p", "The power is cut at once, with no shutdown."),
      action !== "off" && el("label.check", el("input", { type: "checkbox", id: "netboot" }), "Boot from the network, this once"),
    ],
    verb,
    dangerous: action !== "on",
    act: () => send("POST", name, "power", { action, netboot: byId("netboot")?.checked })
      .then(({ message }) => `${name}: ${message}`),
  });

function checkPower({ name }) {
  notify(`Asking the BMC of ${name}…`);
  send("GET", name, "power")
    .then(({ state }) => notify(`The power of ${name} is ${state}.`), (error) => notify(errorMessage(error)));
}

// A button may outlive the view that it was made from, so it looks the machine up when pressed.
const button = (style, label, { name }, action) =>
  el(`button.${style}`, { "data-key": `${name} ${label}`, onclick: () => action(rack.machines.get(name)) }, label);

/** The button that gets a stuck machine going, if there is one. */
export function fixButton(machine) {
  const { diagnosis, disk, hasBMC } = machine.status;
  if (!isAdmin()) return undefined;
  if (diagnosis?.cause === "needs-approval") return button("primary", "Approve…", machine, approve);
  if (diagnosis?.cause === "disk-not-blank" && disk) return button("primary", "Erase and install…", machine, erase);
  if (diagnosis?.cause === "no-dhcp" && hasBMC) return button("primary", "Power on…", machine, switchPower("on", "Power on"));
  return undefined;
}

export const cancelEraseButton = (machine) => isAdmin() && button("primary", "Cancel the erase", machine, cancelErase);

export function actionButtons(machine) {
  const { diagnosis, disk, dropped, hasBMC, installedAt } = machine.status;
  return isAdmin() && [
    fixButton(machine),
    hasBMC && [
      button("plain", "Check power", machine, checkPower),
      diagnosis?.cause !== "no-dhcp" && button("plain", "Power on…", machine, switchPower("on", "Power on")),
      button("plain", "Power off…", machine, switchPower("off", "Power off")),
      button("plain", "Power cycle…", machine, switchPower("cycle", "Power cycle")),
    ],
    installedAt && disk && !dropped && button("plain", "Reinstall…", machine, erase),
  ];
}
