// The appliance's time, since a wall screen's own is often wrong.

import { el } from "./dom.js";
import { roughSpan } from "./format.js";

let offset = 0;

/** Takes an answer's Date header, which is true only to the second. */
export function setClock(header) {
  const skew = Date.parse(header) - Date.now();
  offset = Math.abs(skew) > 3000 ? skew : 0;
}

export const now = () => new Date(Date.now() + offset).toISOString();

export const secondsSince = (time) => (Date.now() + offset - Date.parse(time)) / 1000;

/** Makes an element that says how long ago the time was. */
export const age = (time) => time && el("time.age", { datetime: time }, roughSpan(secondsSince(time)));

export function refreshAges() {
  for (const element of document.querySelectorAll("time.age")) {
    const text = roughSpan(secondsSince(element.dateTime));
    if (element.textContent !== text) element.textContent = text;
  }
}
