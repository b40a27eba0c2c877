// The head of the overview: how far the rack has come, and a filter for each standing.

import { byId, el, fill } from "./dom.js";
import { plural } from "./format.js";
import { goal, isStuck, labelOf, standingOf, standings, toneOf } from "./standing.js";

function verdict(stuck, unknown, left) {
  if (stuck) return el("p.verdict.badge.attention", `${plural(stuck, "machine")} ${stuck === 1 ? "needs" : "need"} attention`);
  if (unknown) return el("p.verdict.badge.new", `Waiting to hear of ${plural(unknown, "machine")}`);
  return left ? el("p.verdict.badge.installing", "Nothing is stuck") : el("p.verdict.badge.ready", `Every machine is ${goal()}`);
}

/** Shows the counts. The standing that is chosen stays on offer even if no machine has it any more. */
export function showSummary(machines, chosen, choose) {
  const counts = new Map(standings.map((standing) => [standing, 0]));
  for (const standing of machines.map(standingOf)) counts.set(standing, (counts.get(standing) ?? 0) + 1);
  const shown = [...counts].filter(([standing, count]) => count || standing === chosen);
  const done = counts.get(goal());
  const listed = machines.length - counts.get("discovered") - counts.get("retired");

  fill(byId("headline"), el("h1", el("strong", `${done}`), ` of ${listed} ${goal()}`), verdict(machines.filter(isStuck).length, counts.get("unknown"), listed - done));
  fill(byId("meter"), shown.map(([standing, count]) => el(`span.${toneOf(standing)}`, { style: { flexGrow: count } })));
  fill(byId("filters"), shown.map(([standing, count]) =>
    el(`button.badge.${toneOf(standing)}`, { "aria-pressed": standing === chosen, "data-key": standing, onclick: () => choose(standing) },
      el("b", `${count}`), ` ${labelOf(standing)}`)));
}
