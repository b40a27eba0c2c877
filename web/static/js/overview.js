// The whole rack at a glance.

import { rackChart, timeOf } from "./chart.js";
import { byId, el, fill, withCode } from "./dom.js";
import { fold } from "./fold.js";
import { plural, span } from "./format.js";
import { rack } from "./rack.js";
import { showRollouts, upgrade } from "./rollouts.js";
import { namedBy, search } from "./search.js";
import { refreshSeen } from "./seen.js";
import { showServices } from "./services.js";
import { isAdmin } from "./session.js";
import { inOrder, labelOf, linkTo, needsAttention, stateOf, states } from "./state.js";
import { showSummary } from "./summary.js";
import { showTable, sorted } from "./table.js";
import { card, nameWidth, tile } from "./tiles.js";
import { setView, view } from "./view.js";

// Past this many, tiles shrink so that the rack still fits a screen or two.
const maxLargeTiles = 120;
const firstNotices = 5;
const firstCards = 6;
const firstBars = 8;
// On a narrow screen the side panels come after the tiles, and must stay within reach.
export const narrow = matchMedia("(max-width: 64rem)");
const firstNarrowTiles = 48;

const isTable = () => view("layout") === "table";

const chosenPhase = () => states.find((state) => state === view("phase"));

function inPhase(machines) {
  const phase = chosenPhase();
  return machines.filter((machine) => !phase || stateOf(machine) === phase);
}

/** Opens the machine that the search names exactly, or else the first that is shown. */
export function openBestMatch() {
  const all = inOrder(rack.machines.values());
  const matches = inPhase(search(all, view("q")));
  const best = namedBy(all, view("q")) ?? (isTable() ? sorted(matches) : matches)[0];
  if (best) location.hash = linkTo(best);
}

function showMatches(machines, found, all) {
  const verb = (count) => (count === 1 ? "matches" : "match");
  const hidden = view("q").trim() ? found.length - machines.length : 0;
  fill(byId("matches"),
    machines.length < all.length && `${machines.length} of ${plural(all.length, "machine")} ${verb(machines.length)}`,
    hidden && [
      `. ${hidden} more ${verb(hidden)} the search, but only “${labelOf(view("phase"))}” is shown. `,
      el("button.more", { onclick: () => setView({ phase: "" }) }, "Show every phase"),
    ]);
}

function showTiles(machines, all) {
  const { shown, button } = fold("tiles", machines, narrow.matches ? firstNarrowTiles : Infinity);
  byId("tiles").classList.toggle("dense", machines.length > maxLargeTiles);
  if (machines.length) byId("tiles").style.setProperty("--name-width", nameWidth(all));
  fill(byId("tiles"), shown.map(tile));
  fill(byId("more-tiles"), button);
}

function showMachines(machines, all) {
  const troubled = machines.filter(needsAttention);
  const cards = fold("cards", troubled, firstCards);
  byId("attention").hidden = !troubled.length;
  fill(byId("cards"), cards.shown.map(card));
  fill(byId("more-cards"), cards.button);

  byId("rest").hidden = !all.length;
  byId("overview").classList.toggle("with-table", isTable());
  byId("table").hidden = byId("pager").hidden = !isTable();
  showTiles(isTable() ? [] : machines.slice(cards.shown.length), all);
  if (isTable()) showTable(machines);
  if (isTable() && rack.connection === "live") refreshSeen();
  const layout = (label, value) =>
    el("button", { "aria-pressed": isTable() === Boolean(value), "data-key": `${label} layout`, onclick: () => setView({ layout: value }) }, label);
  fill(byId("layouts"), layout("Tiles", ""), layout("Table", "table"));
  const canUpgrade = isAdmin() && ["none", "done", undefined].includes(rack.status.upgrade);
  fill(byId("plan"), canUpgrade && el("button", { "data-key": "upgrade rollout", onclick: () => upgrade() }, "Upgrade…"));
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

function showNotices(notices) {
  // Each machine in maintenance has one, and these must not push the others out of sight.
  const isRoutine = (notice) => notice.includes("pilotlight maintenance end");
  const { shown, button } = fold("notices", notices.toSorted((a, b) => isRoutine(a) - isRoutine(b)), firstNotices);
  fill(byId("notices"), shown.map((notice) => el(`li.card.${isRoutine(notice) ? "maintenance" : "waiting"}`, el("p", withCode(notice)))), button && el("li", button));
}

export function showOverview() {
  const all = inOrder(rack.machines.values());
  const found = search(all, view("q"));
  const machines = inPhase(found);
  byId("guide").hidden = all.some((machine) => machine.status.phase !== "discovered");
  byId("summary").hidden = !byId("guide").hidden;
  showNotices(rack.status.notices ?? []);
  showSummary(all, chosenPhase(), (phase) => setView({ phase: phase === view("phase") ? "" : phase }));
  showRollouts();
  showMatches(machines, found, all);
  showMachines(machines, all);
  showTimes(machines);
  showServices(rack.status);
}
