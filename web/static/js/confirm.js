// Asks before acting, and says how it went.

import { errorMessage, ApiError } from "./api.js";
import { byId, el, fill } from "./dom.js";

const noticeLifetime = 8000;
// The second tap of a double tap may land on the button that agrees, so that waits for this long.
const armingDelay = 600;
let noticeTimer;
let current;

export function notify(text) {
  fill(byId("notice"), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(byId("notice")), noticeLifetime);
}

/**
 * Opens the dialog, with the focus on Cancel. If it is agreed to, act runs and returns what to tell the user.
 * It cannot be agreed to until the name, if there is one, has been typed, and the promise of details, if any, has been shown.
 */
export function confirmThen({ title, body, details, name, verb, dangerous, act }) {
  const [dialog, agree, cancel, failure, sent] =
    ["confirm", "confirm-agree", "confirm-cancel", "confirm-error", "confirm-sent"].map(byId);
  const question = (current = Symbol(title));
  // A BMC can take a minute, by when the dialog may be closed or ask something else.
  const stillOpen = () => dialog.open && current === question;
  const typed = el("input", { id: "confirm-name", autocomplete: "off", autocapitalize: "none", spellcheck: "false" });
  const more = el("div.details", details && el("p.soft", "Asking the cluster what runs there…"));
  let [armed, working] = [false, false];

  function update() {
    if (current !== question) return;
    agree.textContent = working ? "Working…" : verb;
    agree.disabled = !armed || working || (name !== undefined && typed.value.trim() !== name);
    cancel.textContent = working ? "Close" : "Cancel";
    sent.hidden = !working;
  }

  fill(byId("confirm-title"), title);
  byId("confirm-body").replaceChildren();
  fill(byId("confirm-body"), body, details && more, name && el("label.typed", el("span", "To go on, type ", el("b", name)), typed));
  fill(failure);
  agree.className = dangerous ? "danger" : "primary";
  typed.oninput = update;
  agree.onclick = async () => {
    working = true;
    update();
    fill(failure);
    try {
      notify(await act());
      if (stillOpen()) dialog.close();
    } catch (error) {
      const text = error instanceof ApiError ? errorMessage(error) : `${errorMessage(error)}; the timeline tells whether it was done`;
      if (!stillOpen()) return notify(`${verb}: ${text}`);
      fill(failure, text);
      working = false;
      update();
    }
  };
  update();
  dialog.showModal();

  const shown = details?.then((parts) => fill(more, parts));
  Promise.all([shown, new Promise((resolve) => setTimeout(resolve, armingDelay))]).then(() => {
    armed = true;
    update();
  });
}
