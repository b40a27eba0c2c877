// Keeps a copy of the rack up to date, and tracks the state of the connection.

import { errorMessage } from "./api.js";
import { now } from "./clock.js";
import { readEvents } from "./events.js";
import { resume } from "./session.js";

const firstRetry = 500;
const lastRetry = 10_000;

export const rack = {
  /** "connecting", "live", "lost", or "locked" while there is no token. */
  connection: "connecting",
  /** When the connection was last known to be live, by the appliance's clock. */
  lastLiveAt: undefined,
  /** Why the connection was lost. */
  lastError: undefined,
  status: undefined,
  /** Maps names to MachineViews, each of which is replaced and never changed. */
  machines: undefined,
};

let attempt = new AbortController();
let interrupt = () => {};

/** Starts over with whatever token is kept now. */
export function reconnect() {
  interrupt();
  attempt.abort();
}

/** Drops what the last token was allowed to see. */
export function forget() {
  Object.assign(rack, { connection: "connecting", lastLiveAt: undefined, status: undefined, machines: undefined });
}

function connectionLost(error) {
  rack.lastError = errorMessage(error);
  return "lost";
}

async function listen(changed) {
  attempt = new AbortController();
  const { token } = await resume();
  if (!token) {
    forget();
    return "locked";
  }
  let machines;
  await readEvents(token, attempt, (event, data) => {
    if (event === "status") rack.status = data;
    if (event === "machines") rack.machines = machines ??= new Map();
    if (event === "machines") for (const machine of data.items) machines.set(machine.name, machine);
    if (event === "removed") for (const name of data.names) machines.delete(name);
    if (machines) rack.connection = "live";
    changed();
  }, () => (rack.lastLiveAt = now()));
  return connectionLost();
}

/** Follows the rack until the page closes, and calls changed whenever there is something new to show. */
export async function follow(changed) {
  // A browser allows six connections to a host, which six hidden tabs would use up.
  document.addEventListener("visibilitychange", reconnect);
  for (let retry = firstRetry; ; retry = Math.min(2 * retry, lastRetry)) {
    let interrupted = false;
    const interruption = new Promise((resolve) => (interrupt = () => resolve((interrupted = true))));
    const outcome = document.hidden ? "connecting" : await listen(changed).catch(connectionLost);
    if (rack.connection === "live") retry = firstRetry;
    rack.connection = interrupted ? "connecting" : outcome;
    changed();
    await Promise.race([interruption, new Promise((resolve) => outcome === "lost" && setTimeout(resolve, retry))]);
  }
}
