// Upgrades and reboots: the plan before, and the progress during.

import { call, errorMessage } from "./api.js";
import { age } from "./clock.js";
import { checkbox, confirmThen, errorOfAction, notify, notifyPending } from "./confirm.js";
import { badge, byId, el, fill, withCode } from "./dom.js";
import { fold } from "./fold.js";
import { plural } from "./format.js";
import { rack } from "./rack.js";
import { isAdmin, send, session } from "./session.js";
import { leftOut, nameOrCount } from "./several.js";
import { redraw } from "./view.js";

// An event tells only of a rollout's state, and not of its reason or of what is left.
const refreshInterval = 2000;
const firstPending = 3;

export const rolloutTitles = { upgrade: "Upgrade", reboot: "Reboot" };
export const rolloutTones = { running: "upgrading", paused: "waiting", halted: "failed", done: "ready" };
export const forceLabel = "`--force`: go on where a check would stop to protect pods. Disruption budgets and etcd's quorum still hold.";

const isOpen = (state) => ["running", "paused", "halted"].includes(state);

const steps = (items) => el("ul.plan", items.map(({ machine, changes }) => el("li", el("b", machine ?? "the cluster"), el("span", withCode(changes.join("; "))))));

const describePlan = ({ pending, unresolved, blockers, warnings }, ifEmpty) => [
  blockers?.map((text) => el("p.card.failed", el("span", el("b", "Blocked: "), withCode(text)))),
  warnings?.map((text) => el("p.card.waiting", el("span", el("b", "Warning: "), withCode(text)))),
  pending?.length ? el("div", el("h3", `In turn (${pending.length})`), steps(pending)) : !blockers?.length && el("p", ifEmpty),
  unresolved?.length && el("div", el("h3", "Not resolved by an upgrade"), steps(unresolved)),
];

const batchField = (batch) =>
  el("label.check", el("input", { id: "batch", type: "number", min: 1, max: 1000, required: "", value: batch || 1 }), "workers at once");

export const canReboot = ({ status }) => Boolean(status.diskBootAt && status.phase !== "retired");

export function reboot(chosen) {
  const machines = chosen.filter(canReboot);
  const request = () => ({
    machines: machines.map(({ name }) => name), batch: byId("batch")?.valueAsNumber, force: byId("force").checked, skipDrain: byId("skip-drain").checked,
  });
  confirmThen({
    title: `Reboot ${nameOrCount(machines)}?`,
    body: [
      el("p", "A machine is drained and rebooted, and takes pods again once it is healthy. The first failure halts the rest."),
      leftOut(chosen, machines, "as not installed"),
      machines.length > 1 && batchField(),
      checkbox("force", forceLabel),
      checkbox("skip-drain", "`--skip-drain`: stop the pods without a drain, whatever their disruption budgets say."),
    ],
    async details() {
      const plan = await send("POST", "reboot/plan", request());
      return { parts: describePlan(plan, "There is nothing to reboot."), blocked: plan.blockers?.length || !plan.pending?.length };
    },
    verb: "Reboot",
    dangerous: true,
    act: () => send("POST", "reboot", request()).then(() => `The reboot of ${nameOrCount(machines)} has started.`),
  });
}

/** Starts an upgrade, or resumes the one whose record is given. */
export function upgrade(record = {}) {
  const verb = isOpen(record.state) ? "Resume" : "Start";
  let plan;
  confirmThen({
    title: `${verb} the upgrade?`,
    body: [
      el("p", "This brings the machines to the rack file's versions and settings. It halts at the first failure, and erases no disk."),
      batchField(record.batch),
      checkbox("force", forceLabel, record.force),
    ],
    async details() {
      plan ??= await send("GET", "upgrade/plan"); // No option changes it.
      // One that is paused has been through its checks. With force, the daemon says which blockers still count.
      const checked = record.state === "paused" && JSON.stringify(record.target) === JSON.stringify(plan.target);
      const blocked = plan.pending?.length ? plan.blockers?.length && !checked && !byId("force").checked : !isOpen(record.state);
      return { parts: describePlan(plan, "There is nothing to upgrade."), blocked };
    },
    verb: `${verb} the upgrade`,
    // The target is the one shown, so the daemon refuses if another has been applied since.
    act: () => send("POST", "upgrade", { target: plan.target, batch: byId("batch").valueAsNumber, force: byId("force").checked })
      .then(({ state }) => `The upgrade is ${state}.`),
  });
}

const resumeReboot = ({ pending }) =>
  confirmThen({
    title: "Resume the reboot?",
    body: describePlan({ pending }, "No machine is left."),
    verb: "Resume the reboot",
    dangerous: true,
    act: () => send("POST", "reboot/resume").then(({ state }) => `The reboot is ${state}.`),
  });

// This harms nothing and may be urgent, so it asks no question.
function pause(kind) {
  notifyPending(`Pausing the ${kind}…`);
  send("POST", `${kind}/pause`).then(() => notify(`The ${kind} is paused.`), (error) => notify(errorOfAction(error)));
}

/** By kind: the latest answer or error, and in which situation and when it was asked. */
const known = { upgrade: {}, reboot: {} };

const busyWith = (kind) => [...rack.machines.values()].filter(({ status }) => status.chore?.kind === kind);

async function refresh(kind) {
  const entry = known[kind];
  const situation = `${rack.status[kind]} ${busyWith(kind).length}`;
  if (entry.asking || (entry.situation === situation && performance.now() - entry.at < refreshInterval)) return;
  entry.asking = true;
  const answer = await call(kind, { token: session.token }).then((record) => ({ record }), (error) => ({ error: errorMessage(error) }));
  known[kind] = { ...answer, situation, at: performance.now() };
  redraw();
  setTimeout(redraw, refreshInterval);
}

function progress(kind, record) {
  const machines = [...rack.machines.values()];
  const pending = record.pending ?? [];
  const left = pending.filter(({ machine }) => machine).length;
  const total = Math.max(left, kind === "reboot" ? record.request.machines.length : machines.filter(canReboot).length);
  const busy = busyWith(kind);
  const waiting = fold(kind, pending.filter(({ machine }) => rack.machines.get(machine)?.status.chore?.kind !== kind), firstPending);
  return [
    el("progress", { value: total - left, max: total || 1, "aria-label": rolloutTitles[kind] }),
    el("p.soft", `${left} of ${plural(total, "machine")} left`),
    record.reason && el("p", el("b", record.state === "halted" ? "Why it halted: " : "Waiting: "), withCode(record.reason)),
    record.state === "paused" && el("p", "Machines that have begun will finish, and no more begin."),
    busy.length && el("div", el("h3", "Now"), steps(busy.map(({ name, status }) => ({ machine: name, changes: [status.chore.stage ?? "starting"] })))),
    waiting.shown.length && el("div", el("h3", "Next"), steps(waiting.shown), waiting.button),
  ];
}

function showRollout(kind) {
  const [card, state] = [byId(`${kind}-rollout`), rack.status[kind]];
  const [header, body] = card.children;
  card.hidden = !isOpen(state);
  if (card.hidden) {
    known[kind] = {};
    return;
  }
  if (rack.connection === "live") refresh(kind);
  const { error } = known[kind];
  const record = known[kind].record?.state === state && known[kind].record;
  const button = (label, onclick) => el("button", { "data-key": `${kind} rollout`, onclick }, label);
  const resume = () => (kind === "upgrade" ? upgrade : resumeReboot)(known[kind].record ?? record);
  card.className = `card rollout ${rolloutTones[state]}`;
  fill(header, el("h2", rolloutTitles[kind]), badge(rolloutTones[state], state),
    el("span.soft", record.startedAt && ["started ", age(record.startedAt), " ago"], record.by && ` by ${record.by}`),
    isAdmin() && (state === "running" ? button("Pause", () => pause(kind)) : record && button("Resume…", resume)));
  fill(body, error && el("p.error", withCode(`Cannot read its progress: ${error}.`)), record && progress(kind, record));
}

export const showRollouts = () => Object.keys(known).forEach(showRollout);
