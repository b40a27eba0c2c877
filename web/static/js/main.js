// Chooses the view, and draws it again when the rack, the address or the time changes.

import { refreshAges } from "./clock.js";
import { badge, byId, fill, findKey } from "./dom.js";
import { joined, moment } from "./format.js";
import { setUpKeyboard } from "./keyboard.js";
import { isLoggingIn, setUpLogin, showAccount } from "./login.js";
import { showMachine } from "./machine.js";
import { showOverview } from "./overview.js";
import { follow, rack } from "./rack.js";
import { setUpTheme } from "./theme.js";

const redrawInterval = 5000;
const linkBadges = { live: ["live", "Live"], lost: ["failed", "Stale"], connecting: ["new", "Connecting"] };

let shown = {};
let frame;

function machineInAddress() {
  const name = location.hash.match(/^#\/machines\/(.+)/)?.[1];
  try {
    return name && decodeURIComponent(name);
  } catch {
    return name;
  }
}

function showLink() {
  const lost = rack.link === "lost";
  fill(byId("link"), rack.link in linkBadges && badge(...linkBadges[rack.link]));
  fill(byId("stale"), lost && `Not live: ${rack.lastError}. ${rack.heardAt ? `This is the rack as of ${moment(rack.heardAt)}. ` : ""}Trying again…`);
  document.body.classList.toggle("stale", lost);
}

/** Puts the focus where someone at the keyboard would go on from. */
function arrive(view, from) {
  if (view === "login") byId("token").focus();
  if (view === "machine") {
    scrollTo(0, 0);
    byId("machine-name").focus();
  }
  if (view === "overview" && from.name && document.activeElement !== byId("search")) findKey(byId("overview"), from.name)?.focus();
}

function draw() {
  cancelAnimationFrame(frame);
  frame = undefined;
  const loaded = Boolean(rack.status && rack.machines);
  const name = machineInAddress();
  const view = isLoggingIn() ? "login" : loaded && (name ? "machine" : "overview");
  for (const id of ["login", "overview", "machine"]) byId(id).hidden = id !== view;
  byId("search").hidden = !loaded || view === "login";
  document.title = joined(view === "machine" && name, rack.status?.name, "Pilotlight");
  fill(byId("rack-name"), rack.status?.name);
  showLink();
  showAccount();
  if (view === "overview") showOverview();
  if (view === "machine") showMachine(name);
  if (view !== shown.view || name !== shown.name) arrive(view, shown);
  shown = { view, name };
}

const drawSoon = () => (frame ??= requestAnimationFrame(draw));

follow(drawSoon);
setUpTheme();
setUpLogin(draw);
setUpKeyboard(draw);
addEventListener("hashchange", draw);
document.addEventListener("fold", draw);
byId("search").addEventListener("input", () => (machineInAddress() ? (location.hash = "#/") : drawSoon()));
setInterval(() => rack.link === "live" && refreshAges(), 1000);
setInterval(() => rack.link === "live" && drawSoon(), redrawInterval);
