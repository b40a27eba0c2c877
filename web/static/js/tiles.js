// A machine on the overview: a small tile, or a card that explains why it is stuck.

import { fixButton } from "./actions.js";
import { age } from "./clock.js";
import { el, withCode } from "./dom.js";
import { flagsOf, goal, isStuck, labelOf, linkTo, sinceOf, stateBadge, stateOf, toneOf, faultTone } from "./state.js";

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
  const stuck = isStuck(machine);
  const reason = stuck ? status.alarm?.message ?? status.diagnosis?.reason : undefined;
  const flag = flagsOf(machine)[0] ?? (stuck ? "stuck" : undefined);
  const role = shortRoles[machine.roles?.find((role) => role in shortRoles)];
  const settled = [goal(), "unseen", "discovered"].includes(state);
  return el("li", el(`a.tile.${toneOf(state)}.${stuck ? "stuck" : ""}`,
    { href: linkTo(machine), title: `${machine.name}: ${reason ?? status.message ?? state}`, "data-key": machine.name },
    el("b.name", machine.name),
    flag ? el("span.flag", flag) : role && el("span.role", role),
    el("span.state", labelOf(state)),
    !settled && age(sinceOf(machine)),
    el("span.detail", reason ?? status.address ?? machine.macs[0])));
}

/** Leaves out a last clause that only names the command which the next step names too. */
const shortReason = ({ reason, next }) =>
  reason.replace(/; [^;`]*(`[^`]+`)$/, (clause, command) => (next.includes(command) ? "" : clause));

/** Says what is wrong with a machine, and what to do about it. */
export function explanation({ status: { alarm, diagnosis, message } }) {
  return [
    alarm && el("p.reason", el("b", "Alarm: "), alarm.message),
    diagnosis && el("p.reason", shortReason(diagnosis)),
    !alarm && !diagnosis && el("p.reason", message),
    diagnosis && el("p.next", el("b", "Next "), withCode(diagnosis.next)),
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
