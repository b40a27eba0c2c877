// The whole rack at a glance.

import { rackChart, timeOf } from "./chart.js";
import { byId, el, fill, withCode } from "./dom.js";
import { fold } from "./fold.js";
import { plural, span } from "./format.js";
import { rack } from "./rack.js";
import { search } from "./search.js";
import { showServices } from "./services.js";
import { inOrder, isStuck, stateOf } from "./state.js";
import { showSummary } from "./summary.js";
import { card, tile } from "./tiles.js";

// Past this many, tiles shrink so that the rack still fits a screen or two.
const maxLargeTiles = 120;
const firstCards = 6;
const firstBars = 8;

let chosenState;

function choose(state) {
  chosenState = state === chosenState ? undefined : state;
  showOverview();
}

function showMachines(machines, all) {
  const stuck = machines.filter(isStuck);
  const cards = fold("cards", stuck, firstCards);
  const rest = machines.slice(cards.shown.length);
  byId("attention").hidden = !stuck.length;
  fill(byId("cards"), cards.shown.map(card));
  fill(byId("more-cards"), cards.button);
  byId("tiles").classList.toggle("dense", rest.length > maxLargeTiles);
  fill(byId("tiles"), rest.map(tile));
  byId("rest").hidden = !rest.length;
  const verb = machines.length === 1 ? "matches" : "match";
  fill(byId("matches"), machines.length < all.length && `${machines.length} of ${plural(all.length, "machine")} ${verb}`);
}

function showTimes(machines) {
  const times = machines.map(timeOf).filter((time) => time.total).sort((a, b) => b.total - a.total);
  const finished = times.filter((time) => !time.running);
  const bars = fold("bars", times, firstBars);
  byId("times").hidden = !times.length;
  fill(byId("median"), "longest first",
    finished.length && ` · median ${span(finished[finished.length >> 1].total)} for the ${finished.length} finished`);
  fill(byId("chart"), times.length && rackChart(bars.shown), bars.button);
}

export function showOverview() {
  const all = inOrder(rack.machines.values());
  const machines = search(all, byId("search").value).filter((machine) => !chosenState || stateOf(machine) === chosenState);
  byId("guide").hidden = all.some((machine) => machine.status.phase !== "discovered");
  byId("summary").hidden = !byId("guide").hidden;
  fill(byId("notices"), rack.status.notices?.map((notice) => el("li.card.waiting", el("p", withCode(notice)))));
  showSummary(all, chosenState, choose);
  showMachines(machines, all);
  showTimes(machines);
  showServices(rack.status);
}
