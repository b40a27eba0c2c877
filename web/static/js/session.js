// Knows who is looking, and keeps their token. An admin's never outlasts the tab.

import { call, isUnauthorised, ApiError, request } from "./api.js";

const key = "pilotlight.token";

/** The token, name and role in use, and whether they were logged in with. It is empty while there are none. */
export let session = {};

export const isAdmin = () => session.role === "admin";

// This outlasts the daemon's own limit on a BMC.
const actionTimeout = 120_000;

/** Calls the API for an action, which may be slow. */
export const send = (method, path, body) => call(path, { method, body, token: session.token, signal: AbortSignal.timeout(actionTimeout) });

const identify = async (token) => ({ token, ...(await call("whoami", { token })) });

/** Takes up the kept token or else, on the appliance itself, the page's own. It throws if the daemon is away. */
export async function resume() {
  for (const storage of [sessionStorage, localStorage]) {
    const token = storage.getItem(key);
    try {
      if (token) return (session = { ...(await identify(token)), loggedIn: true });
    } catch (error) {
      if (!isUnauthorised(error)) throw error;
      storage.removeItem(key);
    }
  }
  // Only loopback is served without TLS, and only loopback is given a token.
  const offer = location.protocol === "http:" && await request("page-token").catch((error) => {
    if (!isUnauthorised(error)) throw error;
  });
  return (session = offer ? await offer.json() : {});
}

export async function logIn(token, remember) {
  if (!/^[!-~]+$/.test(token)) throw new ApiError(401, "that is not a token"); // No header could carry it.
  const { role } = await identify(token);
  sessionStorage.removeItem(key);
  (remember && role !== "admin" ? localStorage : sessionStorage).setItem(key, token);
}

/** Forgets the token in use, so that a wall screen goes back to its own when an admin leaves. */
export function logOut() {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(key) === session.token) storage.removeItem(key);
  }
  session = {};
}
