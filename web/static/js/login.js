// The login form, and the corner that says who is logged in.

import { errorMessage, isUnauthorised } from "./api.js";
import { byId, fill, withCode } from "./dom.js";
import { joined } from "./format.js";
import { forget, rack, reconnect } from "./rack.js";
import { isAdmin, logIn, logOut, session } from "./session.js";

let wanted = false;

export const isLoggingIn = () => wanted || rack.connection === "locked";

export function showAccount() {
  fill(byId("who"), session.loggedIn && joined(session.name !== session.role && session.name, session.role));
  fill(byId("log-in"), session.loggedIn ? "Admin…" : "Log in");
  byId("log-in").hidden = !session.token || isAdmin() || isLoggingIn();
  byId("log-out").hidden = !session.loggedIn;
  byId("login-cancel").hidden = rack.connection === "locked";
}

export function setUpLogin(changed) {
  const form = byId("login");
  const want = (value) => {
    wanted = value;
    form.reset();
    fill(byId("login-error"));
    changed();
  };
  const startOver = () => {
    forget();
    reconnect();
    want(false);
  };
  byId("log-in").onclick = () => want(true);
  byId("login-cancel").onclick = () => want(false);
  byId("log-out").onclick = () => {
    logOut();
    location.reload(); // Hidden views still hold what the token could see.
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    logIn(byId("token").value.trim(), byId("remember").checked).then(startOver, (error) =>
      fill(byId("login-error"),
        isUnauthorised(error) ? "That token is wrong, or has been revoked." : withCode(`Cannot log in: ${errorMessage(error)}.`)));
  };
}
