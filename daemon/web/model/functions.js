/* Weights by function, by caller and callee, and by source line. However often a stack passes
 * through something, as in recursion, it counts once. */

import { codeEnd, oncePerProfile } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {{weight: number, count: number, base: number, baseCount: number, last: number}} Sum */
/** @typedef {{self: Sum, total: Sum}} Sums */

/** @returns {Sum} */
const newSum = () => ({ weight: 0, count: 0, base: 0, baseCount: 0, last: -1 });

/** @param {Sum} to @param {Profile} profile @param {number} stack */
function add(to, { weights, counts, baseWeights, baseCounts }, stack) {
  if (to.last === stack) return;
  to.last = stack;
  to.weight += weights[stack];
  to.count += counts[stack];
  if (baseWeights && baseCounts) {
    to.base += baseWeights[stack];
    to.baseCount += baseCounts[stack];
  }
}

/** @template Key @param {Map<Key, Sums>} map @param {Key} key */
function sumsAt(map, key) {
  const sums = map.get(key) ?? { self: newSum(), total: newSum() };
  map.set(key, sums);
  return sums;
}

/** In the order of the profile's functions. */
export const functionSums = oncePerProfile((profile) => {
  const { starts, functionAt } = profile;
  const rows = profile.functions.map((func) => ({ func, self: newSum(), total: newSum() }));
  for (let stack = 0; stack < profile.size; stack++) {
    const end = codeEnd(profile, stack);
    for (let at = starts[stack]; at < end; at++) add(rows[functionAt[at]].total, profile, stack);
    add(rows[functionAt[end - 1]].self, profile, stack);
  }
  return rows;
});

/**
 * What is next to a function: its callers and callees, and its lines in each file.
 * @param {Profile} profile
 * @param {number} func
 */
export function surroundings(profile, func) {
  const { starts, functionAt, frameAt, frames } = profile;
  /** @type {Map<number, Sums>[]} */
  const [callers, callees] = [new Map(), new Map()];
  /** @type {Map<string, Map<number, Sums>>} */
  const files = new Map();

  for (let stack = 0; stack < profile.size; stack++) {
    const end = codeEnd(profile, stack);
    for (let at = starts[stack] + 1; at < end; at++) {
      if (functionAt[at] !== func) continue;
      add(sumsAt(callers, functionAt[at - 1]).total, profile, stack);
      if (at + 1 < starts[stack + 1]) {
        add(sumsAt(callees, functionAt[at + 1]).total, profile, stack);
      }

      const file = profile.files[frames[3 * frameAt[at] + 1]];
      const number = frames[3 * frameAt[at] + 2];
      if (!file || !number) continue;
      const lines = files.get(file) ?? new Map();
      files.set(file, lines);
      const line = sumsAt(lines, number);
      add(line.total, profile, stack);
      if (at + 1 === end) add(line.self, profile, stack);
    }
  }
  return { callers, callees, files };
}
