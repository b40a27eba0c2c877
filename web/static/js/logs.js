// Reads a machine's journal into a dialog.

import { errorMessage, machinePath, request } from "./api.js";
import { byId, el, fill, withCode } from "./dom.js";
import { session } from "./session.js";

const maxLines = 5000;
const maxLineLength = 4000;

let reading = new AbortController();

function queryOf(form) {
  const { source, unit, since, lines, boot, follow } = form.elements;
  unit.hidden = unit.disabled = source.value !== "unit";
  const fields = {
    unit: source.value === "unit" && unit.value.trim(), kernel: source.value === "kernel",
    since: since.value, lines: lines.value, boot: boot.value, follow: follow.checked && boot.value !== "-1",
  };
  return new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
}

/** Adds lines, drops the oldest beyond the limit, and returns how many it dropped. */
function append(lines) {
  const text = byId("log-text");
  const atEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 40;
  const excess = Math.max(0, text.childElementCount + lines.length - maxLines);
  for (let i = 0; i < excess && text.firstChild; i++) text.firstChild.remove();
  text.append(...lines.slice(-maxLines).map((line) => el("div", line.length > maxLineLength ? `${line.slice(0, maxLineLength)}…` : line)));
  if (atEnd) text.scrollTop = text.scrollHeight;
  return excess;
}

async function read(name) {
  reading.abort();
  const { signal } = (reading = new AbortController());
  const query = queryOf(byId("log-form"));
  let [count, dropped, pending, started] = [0, 0, "", false];
  const say = (...words) => signal.aborted || fill(byId("log-state"), words, dropped > 0 && ` Only the last ${maxLines} lines are kept.`);
  const add = (lines) => {
    count += lines.length;
    dropped += append(lines);
  };
  byId("log-text").replaceChildren();
  say(`Asking ${name}…`);
  try {
    const response = await request(`api/v1/${machinePath(name, "logs")}?${query}`, { token: session.token, signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    started = true;
    for (;;) {
      say(query.has("follow") ? "Following." : "Reading…");
      const { done, value } = await reader.read();
      if (signal.aborted) return;
      if (done) break;
      const lines = (pending + value).split("\n");
      pending = lines.pop().slice(0, maxLineLength + 1);
      add(lines);
      await new Promise(requestAnimationFrame); // A flood then costs one layout a frame, and waits at the daemon.
    }
    if (pending) add([pending]);
    say(query.has("follow") ? "The log has ended, and is no longer followed." : count ? "That is the end." : "The journal has no such entries.");
  } catch (error) {
    say(el("span.error", started ? "The log was cut off. Press Read to go on." : withCode(errorMessage(error))));
  }
}

export function showLogs([{ name }]) {
  const [dialog, form] = [byId("logs"), byId("log-form")];
  fill(byId("log-title"), `Log of ${name}`);
  form.onchange = ({ target }) => {
    queryOf(form);
    if (target.name === "source") form.elements.unit.focus();
    // Enter in a text field submits by itself.
    if (target.name !== "unit" && form.checkValidity()) read(name);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    read(name);
  };
  dialog.onclose = () => {
    if (dialog.open) return; // It has been opened again since.
    reading.abort();
    byId("log-text").replaceChildren();
  };
  if (!form.checkValidity()) form.reset();
  dialog.showModal();
  read(name);
}
