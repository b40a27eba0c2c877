// What is known of a machine's power, and switching it. A BMC is asked only when the user says so.

import { errorMessage, machinePath } from "./api.js";
import { age, now, secondsSince } from "./clock.js";
import { checkbox } from "./confirm.js";
import { byId, el, withCode } from "./dom.js";
import { lastSeenOf } from "./seen.js";
import { isAdmin, send } from "./session.js";
import { confirmEach, leftOut, nameOrCount, namesOf } from "./several.js";
import { isServingNode } from "./state.js";
import { redraw } from "./view.js";

// The daemon's own limit on an agent's silence.
const silenceSeconds = 90;
const answerSeconds = 300;
// A browser has six connections to a host, and BMCs that hang must not take them all.
const maxQuestions = 3;
// Machines that start together can trip a breaker.
const staggerMs = 2000;

/** By name: { since } while the BMC is being asked, and then { at, about } with its state or an error. */
const answers = new Map();
const queue = [];
let asking = 0;

// Switching a machine, from here or elsewhere, changes one of these.
const situation = ({ status }) => `${status.phase} ${status.stale} ${status.stale ? status.message : ""}`;

function answerFor(machine) {
  const answer = answers.get(machine.name);
  return answer?.since || (answer?.about === situation(machine) && secondsSince(answer.at) < answerSeconds) ? answer : undefined;
}

/** Returns "on", "off", "changing" or "unknown", and how that is known. */
export function powerOf(machine) {
  const [answer, seen, { stale }] = [answerFor(machine), lastSeenOf(machine), machine.status];
  const calling = stale !== "off" && secondsSince(seen) < silenceSeconds;
  if (answer?.state && !(calling && Date.parse(seen) > Date.parse(answer.at))) return { state: answer.state, answeredAt: answer.at };
  if (stale === "off") return { state: "off", because: "its BMC switched it off" };
  return calling ? { state: "on", because: "its agent calls" } : { state: "unknown" };
}

export function describePower(machine, withReason) {
  const { state, because, answeredAt } = powerOf(machine);
  const { since, error } = answerFor(machine) ?? {};
  return [
    el(state === "unknown" ? "span.soft" : "span", { title: because }, state),
    withReason && because && el("span.soft", ` · ${because}`),
    answeredAt && el("p.note", "says its BMC, ", age(answeredAt), " ago"),
    since && el("p.note", "asking its BMC… ", age(since)),
    error && el("p.note.error", withCode(error)),
  ];
}

async function askQueued() {
  asking++;
  for (let machine; isAdmin() && (machine = queue.shift()); ) {
    const answer = await send("GET", machinePath(machine.name, "power")).catch((error) => ({ error: errorMessage(error) }));
    if (isAdmin()) answers.set(machine.name, { ...answer, at: now(), about: situation(machine) });
    redraw();
  }
  asking--;
}

export function checkPower(machines) {
  for (const machine of machines.filter(({ name, status }) => status.hasBMC && !answers.get(name)?.since)) {
    answers.set(machine.name, { since: now() });
    queue.push(machine);
    if (asking < maxQuestions) askQueued();
  }
  redraw();
}

export function forgetAnswers() {
  answers.clear();
  queue.length = 0;
}

const isWorker = ({ roles = [] }) => roles.every((role) => role === "worker");

function whatIsSkipped(action, nodes) {
  return nodes.length > 0 && el("div.card.waiting",
    el("p.scroll", el("b", namesOf(nodes)), nodes.length === 1 ? " is a running Node." : " are running Nodes."),
    el("p", "This skips the drain, the shutdown and the check of etcd's quorum. ",
      action === "cycle" ? ["To restart safely, use ", el("b", "Reboot"), "."] : ["Use ", el("b", "Start maintenance"), " first, or ", el("b", "Reboot"), "."]));
}

export const switchPower = (action, netboot) => (chosen) => {
  const machines = chosen.filter(({ status }) => status.hasBMC);
  // Workers need the others, and so start last.
  if (action !== "off") machines.sort((a, b) => isWorker(a) - isWorker(b));
  const verb = `Power ${action}`;
  const cuts = action !== "on";
  confirmEach(machines, {
    title: `${verb} ${nameOrCount(machines)}?`,
    body: [
      cuts && [el("p", "The power is cut at once, with no shutdown."), whatIsSkipped(action, machines.filter(isServingNode))],
      action !== "off" && machines.length > 1 && el("p", `They start ${staggerMs / 1000} s apart.`),
      leftOut(chosen, machines, "with no BMC"),
      action !== "off" && checkbox("netboot", "Boot from the network, this once", netboot),
    ],
    name: cuts && machines.length > 1 ? nameOrCount(machines) : undefined,
    verb,
    dangerous: cuts,
    async act(machine, several) {
      const { name } = machine;
      const { state, message } = await send("POST", machinePath(name, "power"), { action, netboot: byId("netboot")?.checked });
      answers.set(name, { state, at: now(), about: situation(machine) });
      if (action !== "off" && machine !== machines.at(-1)) await new Promise((resolve) => setTimeout(resolve, staggerMs));
      return several ? message : `${name}: ${message}`;
    },
  });
};
