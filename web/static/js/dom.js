// Builds and updates elements. A string is only ever a text node or an attribute's value.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

/** Makes an element from "tag.class.class", optional attributes, and children, of which falsy ones are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ").trim();
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.addEventListener("click", value);
    else if (name === "style") Object.assign(element.style, value); // The policy forbids the attribute.
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/**
 * Gives parent these children. Those that look the same as before stay, and so keep any
 * selected text. Focus passes to the new element that has the old one's data-key.
 */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  const old = [...parent.childNodes];
  const given = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const wanted = given.map((node, i) =>
    (!node.parentNode && !given.includes(old[i]) && node.isEqualNode(old[i] ?? null) ? old[i] : node));
  const kept = new Set(wanted);
  for (const node of old) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  if (key && !parent.contains(document.activeElement)) findKey(parent, key)?.focus({ preventScroll: true });
}

export const findKey = (parent, key) =>
  [...parent.querySelectorAll(`[data-key="${CSS.escape(key)}"]`)].find((element) => element.checkVisibility());

/** Keeps what the pattern's group matches on one line, where a browser would break it after a hyphen. */
const unbroken = (text, pattern) => text.split(pattern).map((part, i) => (i % 2 ? el("span.word", part) : part));

/** Sets what is between two backticks as code. Every message goes through it, and no program's output does. */
export const withCode = (text = "") =>
  text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", unbroken(part, /(\S+)/)) : unbroken(part, /(?<=\s)(--[a-z][\w-]*)/)));

/** A message for a place that takes no elements. */
export const withoutCode = (text = "") => text.replace(/`([^`]+)`/g, "$1");

/** Says a state three times: by colour, by shape and in words. */
export const badge = (tone, words) => el(`span.badge.${tone}`, words);

export const panel = (title, note, ...body) => el("section.panel", el("header", el("h2", title), note && el("span.soft", note)), body);

/** Lists [term, value] pairs, without those that have no value. */
export const facts = (...pairs) =>
  el("dl.facts", pairs.filter(([, value]) => value).map(([term, value]) => [el("dt", term), el("dd", value)]));
