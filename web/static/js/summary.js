// The head of the overview: how far the rack has come, and a filter for each state.

import { byId, el, fill } from "./dom.js";
import { plural } from "./format.js";
import { rack } from "./rack.js";
import { goal, isStuck, labelOf, needsAttention, stateOf, states, toneOf } from "./state.js";

function verdict(machines, unknown, left) {
  const say = (tone, words) => el(`p.verdict.badge.${tone}`, words);
  const troubled = machines.filter(needsAttention).length;
  const stuck = machines.filter(isStuck).length;
  const halted = ["upgrade", "reboot"].find((kind) => rack.status[kind] === "halted");
  if (troubled) return say("attention", `${plural(troubled, "machine")} ${troubled === 1 ? "needs" : "need"} attention`);
  if (halted) return say("attention", `The ${halted} has halted`);
  // Any other stuck machine needs attention.
  if (stuck) return say("unseen", `${plural(stuck, "machine")} ${stuck === 1 ? "has" : "have"} not been seen yet`);
  if (unknown) return say("new", `Waiting to hear of ${plural(unknown, "machine")}`);
  return left ? say("installing", "Nothing is stuck") : say("ready", `Every machine is ${goal()}`);
}

/** Shows the counts. The state that is chosen stays on offer even if no machine has it any more. */
export function showSummary(machines, chosen, choose) {
  const counts = new Map(states.map((state) => [state, 0]));
  for (const state of machines.map(stateOf)) counts.set(state, (counts.get(state) ?? 0) + 1);
  const shown = [...counts].filter(([state, count]) => count || state === chosen);
  const done = counts.get(goal());
  const listed = machines.length - counts.get("discovered") - counts.get("retired");

  fill(byId("headline"), el("h1", el("strong", `${done}`), ` of ${listed} ${goal()}`),
    verdict(machines, counts.get("unknown"), listed - done));
  fill(byId("meter"), shown.map(([state, count]) => el(`span.${toneOf(state)}`, { style: { flexGrow: count } })));
  fill(byId("filters"), shown.map(([state, count]) =>
    el(`button.badge.${toneOf(state)}`, { "aria-pressed": state === chosen, "data-key": state, onclick: () => choose(state) },
      el("b", `${count}`), ` ${labelOf(state)}`)));
}
