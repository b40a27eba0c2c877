// Shows the start of a long list, and the rest on request.

import { el } from "./dom.js";
import { redraw } from "./view.js";

const unfolded = new Set();

/** Returns the items to show, and the button that shows more or fewer. */
export function fold(key, items, firstFew) {
  const open = unfolded.has(key);
  const onclick = () => {
    if (!unfolded.delete(key)) unfolded.add(key);
    redraw();
  };
  return {
    shown: open ? items : items.slice(0, firstFew),
    button: items.length > firstFew &&
      el("button.more", { "aria-expanded": open, "data-key": `${key} fold`, onclick }, open ? "Show fewer" : `Show all ${items.length}`),
  };
}
