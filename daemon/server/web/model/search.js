/* Searching a profile by the names of its functions. */

import { markStacks } from "./profile.js";

/**
 * Plain text matches anywhere, in any case. Between slashes it is a regular expression.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
export function matcher(search) {
  if (/^\/.+\/$/.test(search)) {
    try {
      const pattern = new RegExp(search.slice(1, -1));
      return (name) => pattern.test(name);
    } catch {
      // It may be half typed, or a path.
    }
  }
  const text = search.trim().toLowerCase();
  return (name) => name.toLowerCase().includes(text);
}

/**
 * Marks the functions that match, and the stacks that hold any of them.
 * @param {import("./profile.js").Profile} profile
 * @param {string} search
 */
export function findMatches(profile, search) {
  const matches = matcher(search);
  const functions = Uint8Array.from(profile.functions, ({ name }) => Number(matches(name)));
  return { search, functions, stacks: markStacks(profile, functions) };
}

/** @typedef {ReturnType<typeof findMatches>} Matches */
