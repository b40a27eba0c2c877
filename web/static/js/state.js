// Turns a machine's status into the state that the page shows. No other module interprets it.

import { badge } from "./dom.js";
import { rack } from "./rack.js";

/** The states from furthest along to least: the phases, "booting" until an install has reported from its disk,
 * the values of status.stale, and "unseen" for a machine that is yet to be powered on. */
export const states = [
  "ready", "upgrading", "joining", "installed", "booting", "installing", "inspecting", "new", "waiting", "failed",
  "silent", "off", "unknown", "unseen", "retired", "discovered",
];

/** The phase that this rack takes machines to. */
export const goal = () => (rack.status.cluster ? "ready" : "installed");

const isUnseen = ({ status }) => status.diagnosis?.cause === "no-dhcp" && !status.overdue;

export function stateOf(machine) {
  const { stale, phase, diskBootAt, diagnosis } = machine.status;
  if (isUnseen(machine)) return "unseen";
  if (diagnosis?.cause === "unmanaged") return "unknown";
  return stale ?? (phase === "installed" && !diskBootAt ? "booting" : phase);
}

/** When the machine's state began. */
export const sinceOf = ({ status }) => (status.stale ? status.lastSeen : status.since);

export const isStuck = (machine) =>
  Boolean(machine.status.alarm || machine.status.overdue || (machine.status.diagnosis && !isUnseen(machine)));

export const labelOf = (state) => (state === "unseen" ? "not seen yet" : state);

const sharedTones = { booting: "installing", silent: "failed", off: "unseen", unknown: "new" };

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
    status.alarm && "alarm",
    status.dropped && "dropped",
    status.overdue && "overdue",
    status.drift?.length && "drift",
    status.unconfigured && "not applied",
    status.pullFailures?.length && "pull failed",
    status.setback && `${status.setback.kind} failed`,
  ].filter(Boolean);

export const hostnameOf = (machine) => machine.hostname?.replaceAll("{name}", () => machine.name);

export const linkTo = (machine) => `#/machines/${encodeURIComponent(machine.name)}`;

function rankOf(machine) {
  if (isStuck(machine)) return faultTone(machine) === "failed" ? 0 : 1;
  return machine.status.phase === "discovered" ? 3 : 2;
}

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Puts the stuck first. The rest go by name, so that a tile stays where it is as its machine moves on. */
export const inOrder = (machines) => [...machines].sort((a, b) => rankOf(a) - rankOf(b) || byName(a.name, b.name));
