// A machine on the overview: a small tile, or a card that explains why it is stuck.

import { fixButton } from "./actions.js";
import { age } from "./clock.js";
import { el, withCode, withoutCode } from "./dom.js";
import { moment } from "./format.js";
import {
  activityOf, awaitsNetboot, faultTone, flagsOf, goal, isCalledOff, labelOf, linkTo, needsAttention, sinceOf, stateBadge, stateOf, toneOf,
} from "./state.js";

// A longer name wraps, so that it does not widen every tile.
const maxNameWidth = 16;
const ruler = new OffscreenCanvas(0, 0).getContext("2d");

/** Returns how many ems the widest name takes. */
export function nameWidth(machines) {
  ruler.font = "600 16px Inter, system-ui, sans-serif";
  // Most names differ only in their digits, of which 4 is the widest.
  const shapes = new Set(machines.filter(({ status }) => status.phase !== "discovered").map(({ name }) => name.replace(/\d/g, "4")));
  return Math.min(maxNameWidth, [...shapes].reduce((widest, name) => Math.max(widest, ruler.measureText(name).width / 16), 0));
}

const shortRoles = { "control-plane": "control", "load-balancer": "balancer", etcd: "etcd" };

// A machine's view is replaced when it changes, so an update builds only the tiles that differ.
const built = new WeakMap();

export function tile(machine) {
  if (built.get(machine)?.goal !== goal()) built.set(machine, { goal: goal(), element: buildTile(machine) });
  return built.get(machine).element;
}

function buildTile(machine) {
  const { status } = machine;
  const state = stateOf(machine);
  const stuck = needsAttention(machine);
  const reason = withoutCode(stuck ? status.alarm?.message ?? status.diagnosis?.reason ?? status.message : activityOf(machine));
  const flag = flagsOf(machine)[0] ?? (stuck ? "stuck" : undefined);
  const role = shortRoles[machine.roles?.find((role) => role in shortRoles)];
  const settled = [goal(), "unseen", "discovered"].includes(state);
  return el("li", el(`a.tile.${toneOf(state)}.${stuck ? "stuck" : ""}`,
    { href: linkTo(machine), title: `${machine.name}: ${reason || withoutCode(status.message) || state}`, "data-key": machine.name },
    el("b.name", machine.name),
    el("span.state", labelOf(state)),
    !settled && age(sinceOf(machine)),
    flag ? el("span.flag", flag) : [el("span.detail", reason || (status.address ?? machine.macs[0])), role && el("span.role", role)]));
}

/** Leaves out a last clause that only names the command which the next step names too. */
const shortReason = ({ reason, next }) =>
  reason.replace(/; [^;`]*(`[^`]+`)$/, (clause, command) => (next.includes(command) ? "" : clause));

/** Says what is wrong with a machine, and what to do about it. */
export function explanation(machine) {
  const { alarm, diagnosis, message, setback } = machine.status;
  const lapses = awaitsNetboot(machine);
  const next = lapses ? `boot ${machine.name} from the network by ${moment(lapses)}, when the permit to erase lapses` : diagnosis?.next;
  const failure = setback && !diagnosis?.reason.includes(setback.reason) && setback;
  return [
    alarm && el("p.reason", el("b", "Alarm: "), withCode(alarm.message)),
    diagnosis && el("p.reason", withCode(shortReason(diagnosis))),
    failure && el("p.reason", el("b", `Its ${failure.kind} ${isCalledOff(failure) ? "was called off" : "failed"}: `), withCode(failure.reason)),
    !alarm && !diagnosis && !failure && el("p.reason", withCode(message)),
    next && el("p.next", el("b", "Next "), withCode(next)),
  ];
}

export const card = (machine) =>
  el(`li.card.${faultTone(machine)}`,
    el("header",
      el("h3", el("a", { href: linkTo(machine), "data-key": machine.name }, machine.name)),
      stateBadge(machine),
      flagsOf(machine).map((flag) => el("span.flag", flag)),
      age(sinceOf(machine))),
    explanation(machine),
    fixButton(machine));
