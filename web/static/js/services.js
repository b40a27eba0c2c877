// The overview's side: the cluster, its Packages, certificates, assets and the network.

import { secondsSince } from "./clock.js";
import { badge, byId, el, fill, panel, withCode } from "./dom.js";
import { fold } from "./fold.js";
import { bytes, day, plural } from "./format.js";
import { rolloutTitles, rolloutTones } from "./rollouts.js";

const expiryWarningDays = 30;
const firstRows = 5;

const row = (name, state, ...detail) =>
  el("li", el("span.name", name), state, detail.some(Boolean) && el("div.detail", detail.map((part) => (typeof part === "string" ? withCode(part) : part))));
const rows = (...items) => el("ul.rows", items);
const readiness = (ready) => (ready ? badge("ready", "ready") : badge("new", "pending"));

/** Lists all that are not ready, and after them a few that are. */
function readinessPanel(title, items, toRow) {
  if (!items?.length) return undefined;
  const ready = items.filter((item) => item.ready);
  const notable = items.filter((item) => !item.ready || item.orphaned);
  const { shown, button } = fold(title, [...new Set([...notable, ...ready])], Math.max(notable.length, firstRows));
  return panel(title, `${ready.length} of ${items.length} ready`, rows(shown.map(toRow)), button);
}

const clusterPanel = ({ cluster, platform }) =>
  cluster && panel("Cluster", "", rows(
    row("Kubernetes", readiness(cluster.ready), cluster.message),
    platform && row("Platform", readiness(platform.deployed), platform.message)));

function packageRow({ name, variant, ready, message, orphaned }) {
  const title = [name, variant && variant !== "default" && el("span.soft", ` ${variant}`)];
  if (orphaned) return row(title, badge("waiting", "orphaned"), `runs until \`pilotlight platform remove ${name}\``);
  return row(title, readiness(ready), !ready && message);
}

function certificateRow({ name, machine, notAfter }) {
  const days = -secondsSince(notAfter) / 86400;
  const left = days > 730 ? plural(Math.floor(days / 365), "year") : plural(Math.floor(days), "day");
  const state = days < 0 ? badge("failed", "expired") : badge(days < expiryWarningDays ? "waiting" : "ready", `${left} left`);
  state.title = day(notAfter);
  return row(machine ? [`${name} on `, el("span.word", machine)] : name, state, days < expiryWarningDays && day(notAfter));
}

const certificatesPanel = (certificates) => certificates?.length && panel("Certificates", "", rows(certificates.map(certificateRow)));

function assetRow({ name, ready, failed, message, doneBytes = 0, totalBytes }) {
  if (ready) return row(name, readiness(true));
  if (failed) return row(name, badge("failed", "failed"), message);
  if (!totalBytes) return row(name, readiness(false), doneBytes ? `${bytes(doneBytes)} so far` : message);
  return row(name, badge("installing", `${Math.floor((100 * doneBytes) / totalBytes)}%`),
    el("progress", { value: doneBytes, max: totalBytes, "aria-label": name }), `${bytes(doneBytes)} of ${bytes(totalBytes)}`);
}

function networkPanel({ fullPools = [], dropped = {} }) {
  const items = [
    ...fullPools.map((pool) => row(`Pool ${pool}`, badge("failed", "full"), "no address is left")),
    ...Object.entries(dropped).filter(([, count]) => count)
      .map(([protocol, count]) => row(protocol, el("span.soft", `${count} malformed or refused`))),
  ];
  return items.length && panel("Network", "", rows(items));
}

function rolloutsPanel(status) {
  const begun = Object.keys(rolloutTitles).filter((kind) => status[kind] in rolloutTones);
  return begun.length && panel("Latest rollouts", "", rows(begun.map((kind) => row(rolloutTitles[kind], badge(rolloutTones[status[kind]], status[kind])))));
}

export function showServices(status) {
  fill(byId("services"),
    clusterPanel(status),
    rolloutsPanel(status),
    readinessPanel("Packages", status.platform?.packages, packageRow),
    certificatesPanel(status.certificates),
    readinessPanel("Assets", status.assets, assetRow),
    networkPanel(status));
}
