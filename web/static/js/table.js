// The machines as a table that can be sorted, and from which an admin chooses several.

import { buttonsForSeveral } from "./actions.js";
import { age } from "./clock.js";
import { byId, el, fill } from "./dom.js";
import { plural } from "./format.js";
import { describePower, powerOf } from "./power.js";
import { rack } from "./rack.js";
import { lastSeenOf } from "./seen.js";
import { isAdmin } from "./session.js";
import { activityOf, byName, flagsOf, linkTo, stateBadge, stateOf, states } from "./state.js";
import { redraw, setView, view } from "./view.js";

const pageSize = 50;

const text = (title, key) => ({ title, key, cell: key });

/** key gives what a column is sorted by: text in its natural order, or a number. */
const columns = {
  name: { title: "Name", key: ({ name }) => name, cell: (machine) => el("a", { href: linkTo(machine), "data-key": `${machine.name} row` }, machine.name) },
  phase: {
    title: "Phase",
    key: (machine) => states.indexOf(stateOf(machine)),
    cell: (machine) => [stateBadge(machine), flagsOf(machine).map((flag) => [" ", el("span.flag", flag)]), activityOf(machine) && el("p.note", activityOf(machine))],
  },
  roles: text("Roles", ({ roles }) => rack.status.cluster && roles?.join(", ")),
  address: text("Address", ({ status }) => status.address),
  mac: { title: "MACs", key: ({ macs }) => parseInt((macs[0] ?? "0").replaceAll(":", ""), 16), cell: (machine) => machine.macs.map((mac) => el("p", mac)) },
  os: text("Flatcar", ({ status }) => status.running?.os),
  kubernetes: text("Kubernetes", ({ status }) => status.running?.kubernetes),
  agent: text("Agent", ({ status }) => status.agentVersion),
  power: { title: "Power", key: (machine) => powerOf(machine).state, cell: (machine) => describePower(machine) },
  seen: {
    title: "Last seen",
    key: (machine) => lastSeenOf(machine) && -Date.parse(lastSeenOf(machine)),
    cell: (machine) => lastSeenOf(machine) && [age(lastSeenOf(machine)), el("span.soft", " ago")],
  },
};

const chosen = new Set();
let listed = [];
let page = 0;
let pagedView;
let lastTicked;

function order() {
  const id = view("sort").replace(/^-/, "");
  return Object.hasOwn(columns, id) ? { id, sign: view("sort").startsWith("-") ? -1 : 1 } : { id: "name", sign: 1 };
}

/** Machines without a value come last, whichever way it goes. */
export function sorted(machines) {
  const { id, sign } = order();
  const compare = (a, b) => {
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return sign * (typeof a === "number" ? a - b : byName(a, b));
  };
  return machines.map((machine) => ({ machine, key: columns[id].key(machine) }))
    .sort((a, b) => compare(a.key, b.key) || byName(a.machine.name, b.machine.name)).map(({ machine }) => machine);
}

function choose(machines, on) {
  for (const { name } of machines) chosen[on ? "add" : "delete"](name);
  redraw();
}

/** With Shift, takes in every row back to the one that was ticked before. */
function tick(name, { target, shiftKey }) {
  const [at, before] = [name, lastTicked].map((wanted) => listed.findIndex((machine) => machine.name === wanted));
  const from = shiftKey && before >= 0 ? before : at;
  lastTicked = name;
  choose(listed.slice(Math.min(from, at), Math.max(from, at) + 1), target.checked);
}

export const chooseNone = () => chosen.clear();

const box = (key, label, onclick) => el("label", el("input", { type: "checkbox", "data-key": key, "aria-label": label, onclick }));

function heading([id, { title }]) {
  const sign = order().id === id && order().sign;
  const onclick = () => setView({ sort: order().id === id && order().sign > 0 ? `-${id}` : id });
  return el(`th.by-${id}`, { scope: "col", "aria-sort": sign ? (sign > 0 ? "ascending" : "descending") : undefined },
    el("button", { "data-key": `sort ${id}`, onclick }, title));
}

const row = (machine, shown) =>
  el("tr", isAdmin() && el("td.tick", box(`${machine.name} tick`, `Choose ${machine.name}`, (event) => tick(machine.name, event))),
    shown.map(([id, { cell }]) => el(`td.by-${id}`, cell(machine) || el("span.soft", "–"))));

function pager(pages) {
  const turn = (label, step) => el("button", {
    "data-key": label,
    "aria-disabled": page + step < 0 || page + step >= pages,
    onclick() {
      page += step;
      redraw();
    },
  }, label);
  return pages > 1 &&
    [el("span.soft", `${page * pageSize + 1}–${Math.min((page + 1) * pageSize, listed.length)} of ${listed.length}`), turn("Previous", -1), turn("Next", 1)];
}

function showChosen() {
  const machines = () => sorted([...chosen].map((name) => rack.machines.get(name)).filter(Boolean));
  const hidden = chosen.size - listed.filter(({ name }) => chosen.has(name)).length;
  fill(byId("chosen"), chosen.size && [
    el("p", el("b", `${plural(chosen.size, "machine")} chosen`), hidden && el("span.soft", `, ${hidden} of them hidden by the search`)),
    buttonsForSeveral(machines),
    el("button.more", { "data-key": "choose none", onclick: () => choose(machines(), false) }, "Clear"),
  ]);
  const all = byId("table-head").querySelector("input");
  if (!all) return;
  all.checked = listed.length > 0 && chosen.size - hidden === listed.length;
  all.indeterminate = !all.checked && chosen.size > hidden;
}

export function showTable(machines) {
  listed = sorted(machines);
  for (const name of chosen) if (!rack.machines.has(name)) chosen.delete(name);
  const pages = Math.ceil(listed.length / pageSize);
  page = pagedView === location.search ? Math.max(0, Math.min(page, pages - 1)) : 0;
  pagedView = location.search;
  const rows = listed.slice(page * pageSize, (page + 1) * pageSize);
  const shown = Object.entries(columns).filter(([id]) => rack.status.cluster || !["roles", "kubernetes"].includes(id));

  fill(byId("table-head"),
    isAdmin() && el("th.tick", box("tick all", "Choose every machine that matches, on all pages", ({ target }) => choose(listed, target.checked))),
    shown.map(heading));
  fill(byId("rows"), rows.map((machine) => row(machine, shown)));
  // fill keeps an element that looks the same, and being ticked is no part of that.
  byId("rows").querySelectorAll("input").forEach((input, i) => (input.checked = chosen.has(rows[i].name)));
  fill(byId("pager"), pager(pages));
  showChosen();
}
