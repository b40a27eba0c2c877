// Chooses the view, and draws it again when the rack, the address or the time changes.

import { refreshAges } from "./clock.js";
import { notify } from "./confirm.js";
import { badge, byId, fill, findKey, withCode } from "./dom.js";
import { joined, moment } from "./format.js";
import { keepFocus, setUpKeyboard } from "./keyboard.js";
import { isLoggingIn, setUpLogin, showAccount } from "./login.js";
import { showMachine } from "./machine.js";
import { narrow, openBestMatch, showOverview } from "./overview.js";
import { forgetAnswers } from "./power.js";
import { follow, rack } from "./rack.js";
import { isAdmin } from "./session.js";
import { chooseNone } from "./table.js";
import { setUpTheme } from "./theme.js";
import { setView, view as chosenView } from "./view.js";

const redrawInterval = 5000;
const connectionBadges = { live: ["live", "Live"], lost: ["failed", "Stale"], connecting: ["new", "Connecting"] };

let shown = {};
let frame;

function machineInURL() {
  const name = location.hash.match(/^#\/machines\/(.+)/)?.[1];
  try {
    return name && decodeURIComponent(name);
  } catch {
    return name;
  }
}

function showConnection() {
  const lost = rack.connection === "lost";
  fill(byId("link"), rack.connection in connectionBadges && badge(...connectionBadges[rack.connection]));
  const asOf = rack.lastLiveAt ? `This is the rack as of ${moment(rack.lastLiveAt)}. ` : "";
  fill(byId("stale"), lost && withCode(`Not live: ${rack.lastError}. ${asOf}Trying again…`));
  document.body.classList.toggle("stale", lost);
}

/** Puts the focus where someone at the keyboard would go on from. */
function moveFocus(view, from) {
  if (view === "login") byId("token").focus();
  if (view === "machine") {
    scrollTo(0, 0);
    byId("machine-name").focus();
  }
  if (view === "overview" && from.name && document.activeElement !== byId("search")) {
    (findKey(byId("table"), `${from.name} row`) ?? findKey(byId("overview"), from.name))?.focus();
  }
}

/** Takes away what only an admin may see or do. */
function leaveAdmin() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("confirm-body").replaceChildren();
  forgetAnswers();
  chooseNone();
  notify("You are no longer logged in as an admin.");
}

function draw() {
  cancelAnimationFrame(frame);
  frame = undefined;
  const loaded = Boolean(rack.status && rack.machines);
  const name = machineInURL();
  const view = isLoggingIn() ? "login" : loaded && (name ? "machine" : "overview");
  for (const id of ["login", "overview", "machine"]) byId(id).hidden = id !== view;
  byId("search").hidden = !loaded || view === "login";
  document.title = joined(view === "machine" && name, rack.status?.name, "Pilotlight");
  fill(byId("rack-name"), rack.status?.name);
  if (shown.admin && !isAdmin()) leaveAdmin();
  showConnection();
  showAccount();
  if (view === "overview") showOverview();
  if (view === "machine") showMachine(name);
  if (view !== shown.view || name !== shown.name) moveFocus(view, shown);
  if (view) keepFocus(byId({ login: "token", machine: "machine-name", overview: "overview" }[view]));
  shown = { view, name, admin: isAdmin() };
}

const drawSoon = () => (frame ??= requestAnimationFrame(draw));

follow(drawSoon);
setUpTheme();
setUpLogin(draw);
setUpKeyboard(openBestMatch);
const showSearch = () => (byId("search").value = chosenView("q"));
showSearch();
addEventListener("popstate", showSearch);
addEventListener("hashchange", draw);
narrow.addEventListener("change", drawSoon);
document.addEventListener("redraw", drawSoon);
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", drawSoon);
byId("search").addEventListener("input", ({ target }) => {
  setView({ q: target.value });
  if (machineInURL()) location.hash = "#/";
});
setInterval(() => rack.connection === "live" && refreshAges(), 1000);
setInterval(() => rack.connection === "live" && drawSoon(), redrawInterval);
