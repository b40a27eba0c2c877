// When each agent last called. No event tells of that, so the views that show it ask.

import { call } from "./api.js";
import { session } from "./session.js";
import { redraw } from "./view.js";

// An idle agent calls this often.
const refreshInterval = 30_000;

const times = new Map();
let asked = {};

export function lastSeenOf({ name, status }) {
  const fetched = times.get(name);
  return status.lastSeen && Date.parse(fetched) > Date.parse(status.lastSeen) ? fetched : status.lastSeen;
}

/** Keeps the time of one machine fresh or, without a name, of all. */
export async function refreshSeen(name) {
  if (name === asked.name && performance.now() - asked.at < refreshInterval) return;
  asked = { name, at: performance.now() };
  // If this fails, the times grow old in plain sight, and the power becomes unknown.
  const answer = await call(name ? `machines/${encodeURIComponent(name)}` : "machines", { token: session.token }).catch(() => ({ items: [] }));
  for (const machine of answer.items ?? [answer]) times.set(machine.name, machine.status.lastSeen);
  redraw();
}
