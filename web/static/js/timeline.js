// A machine's timeline, newest first.

import { call, errorMessage, machinePath } from "./api.js";
import { byId, el, fill, withCode } from "./dom.js";
import { day, timeOfDay } from "./format.js";
import { session } from "./session.js";
import { toneOf } from "./state.js";

// Some entries change nothing in the machine's status, so no event tells of them.
const refreshInterval = 4000;

let asked = {};

function entryRow(entry) {
  const [summary, ...output] = entry.message.split("\n");
  const tone = entry.event === "alarm" ? "failed" : entry.cause && entry.phase !== "failed" ? "waiting" : toneOf(entry.phase);
  return el(`li.${tone}`,
    el("time", { datetime: entry.time }, timeOfDay(entry.time)),
    el("span.event", entry.event),
    el("div", el("p", withCode(summary)), output.length && el("pre", output.join("\n"))));
}

const byDay = (entries) =>
  [...Map.groupBy(entries.toReversed(), (entry) => day(entry.time))]
    .map(([date, ofDay]) => [el("h3", date), el("ol.timeline", ofDay.map(entryRow))]);

export async function showTimeline(machine, live) {
  if (!session.token) return; // After a logout, the page runs on until it has been loaded again.
  if (machine.name !== asked.machine?.name) {
    asked = {}; // An answer that is still on its way is about the other machine.
    fill(byId("timeline"), !live && el("p.soft", "The timeline cannot be read until the connection is back."));
  }
  if (!live || (machine === asked.machine && performance.now() - asked.at < refreshInterval)) return;
  const ask = (asked = { machine, at: performance.now() });
  try {
    const { items } = await call(machinePath(machine.name, "timeline"), { token: session.token });
    if (ask === asked) fill(byId("timeline"), items.length ? byDay(items) : el("p.soft", "Nothing has happened yet."));
  } catch (error) {
    if (ask === asked) fill(byId("timeline"), el("p.error", withCode(`Cannot read the timeline: ${errorMessage(error)}.`)));
  }
}
