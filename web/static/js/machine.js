// One machine's page.

import { actionButtons, cancelEraseButton, cancelWipeButton } from "./actions.js";
import { machineChart, timeOf } from "./chart.js";
import { age } from "./clock.js";
import { byId, el, facts, fill, panel, withCode } from "./dom.js";
import { joined, moment, span } from "./format.js";
import { describeDisk, hardwarePanel } from "./hardware.js";
import { describePower } from "./power.js";
import { rack } from "./rack.js";
import { lastSeenOf, refreshSeen } from "./seen.js";
import { activityOf, faultTone, flagsOf, hostnameOf, needsAttention, sinceOf, stateBadge } from "./state.js";
import { explanation } from "./tiles.js";
import { showTimeline } from "./timeline.js";

function faultCard(machine) {
  const { diagnosis, alarm, setback, message, maintenance } = machine.status;
  const troubled = needsAttention(machine);
  if (!diagnosis && !troubled && !setback) return !maintenance && el("p.lead", withCode(message));
  const title = diagnosis ? `${troubled ? "Stuck at" : "Waiting for"} ${diagnosis.step}` : troubled ? "Needs attention" : "Setback";
  return el(`section.card.${troubled || setback ? faultTone(machine) : "unseen"}`,
    el("header", el("h2", title), el("span.soft", diagnosis?.cause ?? moment(alarm?.time ?? setback?.time))),
    explanation(machine));
}

const maintenanceCard = ({ status: { maintenance } }) =>
  maintenance && el("section.card.maintenance",
    el("header", el("h2", "In maintenance"), el("span.soft", `by ${maintenance.by}, since ${moment(maintenance.since)}`)),
    el("p.reason", maintenance.reason));

const driftCard = ({ name, status: { drift, reinstall = [], unconfigured, pullFailures } }) =>
  (drift?.length || unconfigured || pullFailures?.length) && el("section.card.waiting",
    el("header", el("h2", `${name} differs from the rack file`)),
    drift?.length > reinstall.length && [
      el("p.reason", `not changed yet: ${drift.filter(field => !reinstall.includes(field)).join(", ")}`),
      el("p.next", el("b", "Next "), withCode("`pilotlight upgrade` shows what these cost, and changes them in place")),
    ],
    reinstall.length > 0 && [
      el("p.reason", `changed since its install: ${reinstall.join(", ")}`),
      el("p.next", el("b", "Next "),
        withCode(`these take effect only with a reinstall, which erases its disk: \`pilotlight replace ${name}\``)),
    ],
    unconfigured && el("p.reason", withCode(`not applied: ${unconfigured}`)),
    pullFailures?.map(({ image, error }) => el("p.reason", withCode(`cannot pull ${image}: ${error}`))));

function eraseCard(machine) {
  const { erase } = machine.status;
  if (!erase) return undefined;
  const why = erase.by ? `permitted by ${erase.by}` : "permitted";
  const when = erase.expires ? `if it boots from the network by ${moment(erase.expires)}` : "once it has left the cluster";
  return el("section.card.failed",
    el("header", el("h2", "An erase is armed")),
    el("p.reason", `Erasing ${erase.disk} is ${why}, ${when}.`),
    cancelEraseButton(machine));
}

function wipeCard(machine) {
  const { wipe } = machine.status;
  if (!wipe) return undefined;
  const progress = ({ outcome, method, percent = 0, error }) => {
    if (outcome === "erased") return `erased by ${method}, and verified`;
    if (outcome) return `NOT ERASED: ${(error ?? "").split("\n")[0]}`;
    return method ? `being erased by ${method}: ${percent}%` : "to be erased";
  };
  return el(`section.card.${wipe.state === "succeeded" ? "retired" : "failed"}`,
    el("header", el("h2", wipe.expires ? `A wipe is ${wipe.state}` : `Its wipe ${wipe.state}`), el("span.soft", `by ${wipe.by}, ${moment(wipe.armedAt)}`)),
    wipe.disks.map((part) => el("p", el("b", part.disk.path), ` (${joined(describeDisk(part.disk), part.disk.serial)}): `, withCode(progress(part)))),
    wipe.expires && cancelWipeButton(machine));
}

const droppedCard = ({ name, status }) =>
  status.dropped && el("section.card.waiting",
    el("header", el("h2", `${name} was dropped from the rack file`)),
    el("p.reason", "It is still installed, and holds its address. It gets no changes and no upgrades."),
    el("p.next", el("b", "Next "), withCode(`list it again, or run \`pilotlight remove ${name}\``)));

function timePanel(machine) {
  const time = timeOf(machine);
  return time.total && panel("Provisioning time", span(time.total) + (time.running ? " so far" : ""), machineChart(time));
}

function identityPanel(machine) {
  const { status } = machine;
  return panel("Machine", "", facts(
    ["Host name", hostnameOf(machine)],
    ["Address", status.address],
    ["MACs", machine.macs.map((mac) => el("p", mac))],
    ["Roles", rack.status.cluster && machine.roles?.join(", ")],
    ["Groups", machine.groups?.join(", ")],
    ["BMC", machine.bmc?.address ?? (status.hasBMC && "yes")],
    ["Power", el("div", { id: "power" }, describePower(machine, true))],
    ["Last seen", moment(lastSeenOf(machine))],
    ["Last known phase", status.stale && status.phase],
    ["Deadline", moment(status.deadline)],
    ["Installed", joined(moment(status.installedAt), status.installs > 1 && `${status.installs} installs begun`)],
    ["Flatcar", status.running?.os],
    ["Kubernetes", status.running?.kubernetes],
    ["Agent", status.agentVersion],
    ["Agent's key", status.agentKey && el("code", status.agentKey)]));
}

export function showMachine(name) {
  const machine = rack.machines.get(name);
  fill(byId("machine-name"), name);
  byId("machine-body").hidden = !machine;
  fill(byId("machine-state"),
    machine && [stateBadge(machine), flagsOf(machine).map((flag) => el("span.flag", flag)), age(sinceOf(machine)),
      machine.status.chore && el("span.soft", activityOf(machine))]);
  fill(byId("machine-actions"), machine && actionButtons(machine));
  fill(byId("machine-notes"), machine
    ? [eraseCard(machine), wipeCard(machine), maintenanceCard(machine), droppedCard(machine), faultCard(machine), driftCard(machine)]
    : el("p.lead", "The rack has no machine of this name."));
  if (!machine) return;
  fill(byId("machine-time"), timePanel(machine));
  fill(byId("machine-facts"), identityPanel(machine), hardwarePanel(machine.status));
  if (rack.connection === "live") refreshSeen(name);
  showTimeline(machine, rack.connection === "live");
}
