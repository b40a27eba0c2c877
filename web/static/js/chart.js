// Charts where provisioning time went.

import { secondsSince } from "./clock.js";
import { el } from "./dom.js";
import { span } from "./format.js";
import { goal, linkTo, stateOf } from "./state.js";

const phases = ["new", "inspecting", "waiting", "installing", "installed", "joining", "failed"];

const sum = (parts) => parts.reduce((total, part) => total + part.seconds, 0);

/** Returns the time in the phase that it is in, as far as that is provisioning, and whether it still grows. */
function currentPhaseTime(machine) {
  const { phase, since, diskBootAt, beenReady } = machine.status;
  if (!since || beenReady || !phases.includes(phase) || stateOf(machine) === "unseen") return { seconds: 0, running: false };
  // Without Kubernetes, the way ends at the first boot from disk.
  const arrived = phase === goal() && diskBootAt;
  return { seconds: Math.max(0, secondsSince(since) - (arrived ? secondsSince(diskBootAt) : 0)), running: !arrived };
}

/** Returns a machine's time in each phase, the one that it is in included. */
export function timeOf(machine) {
  const { spent = [], phase: current } = machine.status;
  const last = currentPhaseTime(machine);
  const parts = phases
    .map((phase) => ({ phase, seconds: sum(spent.filter((part) => part.phase === phase)) + (phase === current ? last.seconds : 0) }))
    .filter((part) => part.seconds > 0);
  return { machine, parts, running: last.running, total: sum(parts) };
}

const inWords = (part) => `${part.phase} ${span(part.seconds)}`;

function bar({ parts, total }, scale) {
  return el("span.bar", { role: "img", "aria-label": parts.map(inWords).join(", "), style: { width: `${(100 * total) / scale}%` } },
    parts.map((part) => el(`span.${part.phase}`, { title: inWords(part), style: { flexGrow: (100 * part.seconds) / total } },
      el("span", part.phase))));
}

const totalOf = (time) => el("span.total", span(time.total), time.running && el("span.soft", " so far"));

/** Charts several machines on one scale. */
export function rackChart(times) {
  const scale = Math.max(...times.map((time) => time.total));
  return [
    el("ul.chart", { "data-list": "" }, times.map((time) =>
      el("li", el("a", { href: linkTo(time.machine), "data-key": `${time.machine.name} time` }, time.machine.name),
        bar(time, scale), totalOf(time)))),
    el("ul.legend", phases.filter((phase) => times.some((time) => time.parts.some((part) => part.phase === phase)))
      .map((phase) => el(`li.${phase}`, phase))),
  ];
}

/** Charts one machine, with each phase's time spelled out. */
export const machineChart = (time) => [
  bar(time, time.total),
  el("ul.legend", time.parts.map((part) => el(`li.${part.phase}`, part.phase, el("b", span(part.seconds))))),
];
