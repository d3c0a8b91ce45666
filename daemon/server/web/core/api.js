/* Requests to the daemon. URLs are relative, so that a proxy can put a prefix before them. */

import { queryString } from "./state.js";

/** @type {Map<string, {url: string, reply: Promise<any>, controller: AbortController}>} */
const latest = new Map();

/** @param {string} url @param {AbortSignal} signal */
export async function request(url, signal) {
  // fetch() refuses a URL with a password, which a relative one would take from the page's.
  const target = new URL(url, location.origin + location.pathname);
  const response = await fetch(target, { signal }).catch((error) => {
    throw signal.aborted ? error : new Error("The daemon does not answer. Is dwell still running?");
  });
  if (response.ok) return response;
  // dwell refuses with a sentence; a proxy in front of it may send a whole page.
  const isSentence = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isSentence ? await response.text() : `The server answered ${response.status}.`);
}

/**
 * Each slot remembers its latest reply, and gives up a request that a different one has overtaken.
 * @template Result
 * @param {string} slot
 * @param {string} path
 * @param {string[][]} parameters
 * @param {(response: Response) => Promise<Result>} read
 * @returns {Promise<Result>}
 */
export function load(slot, path, parameters = [], read = (response) => response.json()) {
  const url = parameters.length ? `${path}?${queryString(parameters)}` : path;
  const known = latest.get(slot);
  if (known?.url === url) return known.reply;

  known?.controller.abort();
  const controller = new AbortController();
  const reply = request(url, controller.signal).then(read);
  latest.set(slot, { url, reply, controller });
  reply.catch(() => latest.get(slot)?.reply === reply && latest.delete(slot));
  return reply;
}

/**
 * Makes the next load of some slots, or else of all, ask the daemon again. It still gives up a
 * request that is under way, whose reply could otherwise arrive after the newer one.
 * @param {string[]} slots
 */
export function forget(slots = [...latest.keys()]) {
  for (const [slot, known] of latest) if (slots.includes(slot)) known.url = "";
}
