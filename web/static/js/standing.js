// Says how a machine stands: the one place that interprets its status.

import { badge } from "./dom.js";
import { rack } from "./rack.js";

/** The standings from furthest along to least: the phases, "booting" until an install has reported from its disk,
 * the values of status.stale, and "unseen" for one that is yet to be powered on. */
export const standings = ["ready", "upgrading", "joining", "installed", "booting", "installing", "inspecting", "new", "waiting", "failed", "silent", "off", "unknown", "unseen", "retired", "discovered"];

/** The phase that this rack takes machines to. */
export const goal = () => (rack.status.cluster ? "ready" : "installed");

const isUnseen = ({ status }) => status.diagnosis?.cause === "no-dhcp" && !status.overdue;

export function standingOf(machine) {
  const { stale, phase, diskBootAt, diagnosis } = machine.status;
  if (isUnseen(machine)) return "unseen";
  if (diagnosis?.cause === "unmanaged") return "unknown";
  return stale ?? (phase === "installed" && !diskBootAt ? "booting" : phase);
}

/** When the machine's standing began. */
export const sinceOf = ({ status }) => (status.stale ? status.lastSeen : status.since);

export const isStuck = (machine) => Boolean(machine.status.alarm || machine.status.overdue || (machine.status.diagnosis && !isUnseen(machine)));

export const labelOf = (standing) => (standing === "unseen" ? "not seen yet" : standing);

const borrowedTones = { booting: "installing", silent: "failed", off: "unseen", unknown: "new" };

/** The class that gives a standing its colour and icon. */
export const toneOf = (standing) => (standing === goal() ? "ready" : borrowedTones[standing] ?? standing);

export const standingBadge = (machine) => badge(toneOf(standingOf(machine)), labelOf(standingOf(machine)));

/** A failure stays one while its step is being tried again. */
export const faultTone = ({ status }) => (status.alarm || status.phase === "failed" || status.diagnosis?.cause.endsWith("-failed") ? "failed" : "waiting");

/** Short words for what is amiss, beside the phase. */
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
