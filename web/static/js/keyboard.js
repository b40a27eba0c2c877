// Keys beyond those that links and buttons have by themselves, and where the focus goes when its element does.

import { byId, findKey } from "./dom.js";

// Tab leaves a longer list at once, and the arrows move within it.
const maxTabbedItems = 8;
const controls = "a, button, input";

function moveInList(event) {
  const list = event.target.closest("[data-list]");
  if (!list || event.altKey || event.ctrlKey || event.metaKey) return;
  const items = [...list.children];
  const at = items.findIndex((item) => item.contains(event.target));
  const own = [...items[at].querySelectorAll(controls)];
  if (event.key === "Tab") {
    const end = event.shiftKey ? 0 : -1;
    // The browser then goes on from the list's end.
    if (items.length > maxTabbedItems && event.target === own.at(end)) [...list.querySelectorAll(controls)].at(end).focus({ preventScroll: true });
    return;
  }
  const columns = list.dataset.list === "grid" ? getComputedStyle(list).gridTemplateColumns.split(" ").length : 1;
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: items.length - 1 }[event.key];
  if (to === undefined) return;
  const theirs = items[to]?.querySelectorAll(controls) ?? [];
  (theirs[own.indexOf(event.target)] ?? theirs[0])?.focus();
  event.preventDefault();
}

let lastFocused;

/** If what had the focus has gone, passes it to its successor, or else to the fallback. */
export function keepFocus(fallback) {
  const lost = document.activeElement === document.body || !document.activeElement.checkVisibility();
  if (!lost || !lastFocused || lastFocused.checkVisibility() || document.querySelector("dialog[open]")) return;
  const { key } = lastFocused.dataset;
  ((key && findKey(document.body, key)) || fallback).focus({ preventScroll: true });
}

export function setUpKeyboard(openBestMatch) {
  const search = byId("search");
  document.addEventListener("focusin", ({ target }) => (lastFocused = target.closest("dialog") ? lastFocused : target));
  search.addEventListener("keydown", (event) => event.key === "Enter" && openBestMatch());
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || document.querySelector("dialog[open]")) return;
    moveInList(event);
    if (event.key === "/" && !event.target.matches("input:not([type=checkbox])")) {
      event.preventDefault();
      search.focus();
      search.select();
    } else if (event.key === "Escape" && !byId("machine").hidden) {
      location.hash = "#/";
    }
  });
}
