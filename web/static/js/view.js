// What the user has chosen to see of the overview. It is kept in the address, so that it outlasts a reload and can be shared.

/** q is the search, phase the pressed button, layout "table" or nothing, and sort a column, after "-" for descending. */
export const view = (name) => new URLSearchParams(location.search).get(name) ?? "";

export const redraw = () => document.dispatchEvent(new Event("redraw"));

export function setView(changes) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  redraw();
}
