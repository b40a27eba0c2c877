// Talks to the operator API. Paths are relative, so that a proxy may serve the page under a prefix.

import { setClock } from "./clock.js";

/** An answer other than success, with what its problem document says. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { token, body, signal = AbortSignal.timeout(10_000), method = "GET" } = {}) {
  const headers = {};
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" });
  if (response.ok) {
    setClock(response.headers.get("Date")); // A failure may be a proxy's answer, with that host's time.
    return response;
  }
  const problem = await response.json().catch(() => ({}));
  const details = [problem.detail, ...(problem.errors ?? []).map((error) => error.message)].filter(Boolean);
  throw new ApiError(response.status, details.join("; ") || `the appliance answered ${response.status}`);
}

export const call = async (path, options) => (await request(`api/v1/${path}`, options)).json();

export const machinePath = (name, part) => `machines/${encodeURIComponent(name)}/${part}`;

export const isUnauthorised = (error) => error instanceof ApiError && error.status === 401;

export const errorMessage = (error) => (error instanceof ApiError ? error.message : "the appliance did not answer");
