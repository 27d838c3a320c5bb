// Talking to hill.

/** @import {Reply, View} from "./types.js" */

export class Locked extends Error {}

/** Takes a token out of the address, which keeps it out of bookmarks and screenshots. */
export function takeToken() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", location.pathname);
}

/** @param {string} token */
export function setToken(token) {
  sessionStorage.setItem("token", token.replace(/^.*#token=|[^!-~]/g, ""));
}

/** @param {string} path @param {unknown} [body] */
async function request(path, body) {
  const response = await fetch(path, {
    method: body === undefined ? "GET" : "POST",
    headers: {
      authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}`,
      "content-type": "application/json",
    },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(20_000),
  });
  if (response.status === 401) throw new Locked(await response.text());
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {number} since @returns {Promise<View>} */
export const getView = (since) => request(`api/view?since=${since}`);

/** Tells when something may have changed. */
export const changes = new EventTarget();

/** @param {string} path @param {unknown} [body] @returns {Promise<Reply>} */
async function ask(path, body) {
  try {
    return await request(path, body);
  } catch (error) {
    const isLost = !(error instanceof Error) || ["TypeError", "TimeoutError"].includes(error.name);
    return { ok: false, text: isLost ? "hill did not answer." : error.message };
  } finally {
    if (body !== undefined) changes.dispatchEvent(new Event("change"));
  }
}

/** @param {string} name */
export const why = (name) => ask(`api/why?${new URLSearchParams({ name })}`);

/** @param {string} command @param {object} [details] */
export const send = (command, details) => ask("api/command", { command, ...details });

/** @param {number} speed */
export const setSpeed = (speed) => ask("api/speed", speed);
