// Turns a machine's status into the state that the page shows. No other module interprets it.

import { badge } from "./dom.js";
import { rack } from "./rack.js";

/** The states from furthest along to least: the phases, "booting" until an install has reported from its disk,
 * what a chore or maintenance does to a machine, the values of status.stale, and "unseen" for a machine that is yet to be powered on. */
export const states = [
  "ready", "upgrading", "joining", "installed", "rebooting", "draining", "maintenance", "booting", "installing", "inspecting", "new",
  "waiting", "failed", "silent", "off", "unknown", "unseen", "retired", "discovered",
];

/** The phase that this rack takes machines to. */
export const goal = () => (rack.status.cluster ? "ready" : "installed");

const isUnseen = ({ status }) => status.diagnosis?.cause === "no-dhcp" && !status.overdue;

const choreStates = { reboot: "rebooting", maintenance: "draining" };

export function stateOf(machine) {
  const { stale, phase, diskBootAt, diagnosis, maintenance, chore } = machine.status;
  if (maintenance) return "maintenance";
  if (isUnseen(machine)) return "unseen";
  if (diagnosis?.cause === "unmanaged") return "unknown";
  return stale ?? choreStates[chore?.kind] ?? (phase === "installed" && !diskBootAt ? "booting" : phase);
}

/** When the machine's state began, if that is known. */
export function sinceOf({ status }) {
  if (status.maintenance) return status.maintenance.since;
  if (status.stale) return status.lastSeen;
  return choreStates[status.chore?.kind] ? undefined : status.since;
}

/** True of the machines that `pilotlight machines --stuck` lists. */
export const isStuck = ({ status }) => Boolean(status.diagnosis);

/** When a permit or a wipe lapses, if it waits for the machine to boot from the network. Such a machine may have no diagnosis. */
export function awaitsNetboot({ status: { erase, wipe, phase, diagnosis } }) {
  if (["inspecting", "installing"].includes(phase) || ![undefined, "no-dhcp", "silent", "powered-off"].includes(diagnosis?.cause)) return undefined;
  return wipe?.state === "armed" ? wipe.expires : erase?.expires;
}

/** A drain that failed has changed nothing. */
export const isCalledOff = ({ kind, reason }) => kind !== "upgrade" && reason.startsWith("draining: ");

export function needsAttention(machine) {
  const { alarm, overdue, phase, setback, maintenance } = machine.status;
  if (alarm) return true;
  if (maintenance) return false;
  if (setback && !isCalledOff(setback)) return true;
  return Boolean(overdue || awaitsNetboot(machine)) || (isStuck(machine) && !isUnseen(machine)) || ["waiting", "failed"].includes(phase);
}

/** True of a machine that may run pods, or hold a vote in etcd. */
export const isServingNode = ({ status }) =>
  Boolean(rack.status.cluster && status.diskBootAt && !status.maintenance) && status.stale !== "off" && !["installed", "retired"].includes(status.phase);

/** Says what is being done to a machine, or why it is out of service. */
export function activityOf({ status: { chore, maintenance } }) {
  if (chore) return [chore.kind, chore.stage].filter(Boolean).join(": ");
  return maintenance && `${maintenance.reason} (${maintenance.by})`;
}

export const labelOf = (state) => (state === "unseen" ? "not seen yet" : state);

const sharedTones = { booting: "installing", rebooting: "upgrading", draining: "maintenance", silent: "failed", off: "unseen", unknown: "new" };

/** The class that gives a state its colour and icon. */
export const toneOf = (state) => (state === goal() ? "ready" : sharedTones[state] ?? state);

export const stateBadge = (machine) => badge(toneOf(stateOf(machine)), labelOf(stateOf(machine)));

/** A failed machine stays red while its step is being tried again. */
export const faultTone = ({ status }) =>
  status.alarm || status.phase === "failed" || status.diagnosis?.cause.endsWith("-failed") ? "failed" : "waiting";

/** Short words for what is wrong, beside the phase. */
export const flagsOf = ({ status }) =>
  [
    status.erase && "erase armed",
    { armed: "wipe armed", running: "wiping", failed: "wipe failed" }[status.wipe?.state],
    status.alarm && "alarm",
    status.dropped && "dropped",
    status.overdue && "overdue",
    status.drift?.length && "drift",
    status.unconfigured && "not applied",
    status.pullFailures?.length && "pull failed",
    status.setback && `${status.setback.kind} ${isCalledOff(status.setback) ? "called off" : "failed"}`,
  ].filter(Boolean);

export const hostnameOf = (machine) => machine.hostname?.replaceAll("{name}", () => machine.name);

export const linkTo = (machine) => `#/machines/${encodeURIComponent(machine.name)}`;

function rankOf(machine) {
  if (needsAttention(machine)) return faultTone(machine) === "failed" ? 0 : 1;
  return machine.status.phase === "discovered" ? 3 : 2;
}

export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Puts those that need attention first. The rest go by name, so that a tile stays where it is as its machine moves on. */
export const inOrder = (machines) => [...machines].sort((a, b) => rankOf(a) - rankOf(b) || byName(a.name, b.name));
