// Asks before acting, and says how it went.

import { errorMessage, ApiError } from "./api.js";
import { byId, el, fill, withCode } from "./dom.js";

const noticeLifetime = 8000;
// The second tap of a double tap may land on the button that agrees, so that waits for this long.
const armingDelay = 600;
let noticeTimer;
let current;

/** Shows text until the next notice. */
export function notifyPending(text) {
  fill(byId("notice"), withCode(text));
  clearTimeout(noticeTimer);
}

export function notify(text) {
  notifyPending(text);
  noticeTimer = setTimeout(() => fill(byId("notice")), noticeLifetime);
}

export const errorOfAction = (error) =>
  (error instanceof ApiError ? errorMessage(error) : `${errorMessage(error)}; the timeline tells whether it was done`);

export const checkbox = (id, label, checked) =>
  el("label.check", el("input", { type: "checkbox", id, checked: checked ? "" : undefined }), el("span", withCode(label)));

/**
 * Opens the dialog, with the focus on Cancel. If it is agreed to, act runs and returns what to tell the user; if that is nothing,
 * the dialog stays, to be read. act is given a function that tells whether the dialog is still open.
 *
 * It cannot be agreed to until its fields are valid, the name, if there is one, has been typed, and details, if given, has
 * answered { parts, blocked } with no block. details is asked again when a field changes.
 */
export function confirmThen({ title, body, details, name, verb, dangerous, act, onClosing = "Closing this does not stop it." }) {
  const [dialog, fields, agree, cancel, failure, sent] =
    ["confirm", "confirm-body", "confirm-agree", "confirm-cancel", "confirm-error", "confirm-sent"].map(byId);
  const question = (current = Symbol(title));
  // A BMC can take a minute, by when the dialog may be closed or ask something else.
  const stillOpen = () => dialog.open && current === question;
  const typed = el("input", { id: "confirm-name", autocomplete: "off", autocapitalize: "none", spellcheck: "false" });
  const more = el("div.details");
  let [armed, working, finished, blocked, asked] = [false, false, false, false, 0];

  function update() {
    if (current !== question) return;
    if (working && document.activeElement === agree) cancel.focus(); // A disabled button drops the focus.
    agree.textContent = working ? "Working…" : verb;
    agree.disabled = !armed || blocked || working || fields.querySelector(":invalid") || (name !== undefined && typed.value.trim() !== name);
    agree.hidden = finished;
    fields.disabled = working;
    cancel.textContent = working ? "Close" : "Cancel";
    fill(sent, working && !finished && `The request has been sent. ${onClosing}`);
  }

  async function showDetails() {
    const ask = ++asked;
    blocked = true;
    if (!more.firstChild) fill(more, el("p.soft", "Asking the appliance…"));
    const answer = await details().catch((error) => ({ parts: el("p.error", withCode(errorMessage(error))), blocked: true }));
    if (ask !== asked) return;
    fill(more, answer.parts);
    blocked = Boolean(answer.blocked);
    update();
  }

  fill(byId("confirm-title"), title);
  fields.replaceChildren();
  fill(fields, body, details && more, name && el("label.field", el("span", "To go on, type ", el("b", name)), typed));
  fill(failure);
  agree.className = dangerous ? "danger" : "primary";
  fields.oninput = ({ target }) => {
    if (details && target !== typed && target.validity.valid) showDetails();
    update();
  };
  agree.onclick = async () => {
    working = true;
    update();
    fill(failure);
    try {
      const outcome = await act(stillOpen);
      finished = true;
      if (outcome) notify(outcome);
      if (outcome && stillOpen()) dialog.close();
    } catch (error) {
      if (!stillOpen()) return notify(`${verb}: ${errorOfAction(error)}`);
      fill(failure, withCode(errorOfAction(error)));
      working = false;
    }
    update();
  };
  if (details) showDetails();
  update();
  dialog.showModal();
  setTimeout(() => {
    armed = true;
    update();
  }, armingDelay);
}
