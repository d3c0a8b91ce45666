/* Weights by function, by caller and callee, and by source line. However often a stack passes
 * through something, as in recursion, it counts once. */

import { codeEnd, framesOf, isCode, oncePerProfile, RUNNING } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./noise.js").Pair & {count: number, baseCount: number, last: number}} Sum */
/** @typedef {{self: Sum, total: Sum}} Sums */
/** @typedef {Sums & {func: import("./profile.js").Func}} Row */

/** @returns {Sum} */
const newSum = () => ({
  weight: 0, waiting: 0, count: 0, base: 0, baseWaiting: 0, baseCount: 0, last: -1,
});

/** @param {Sum} to @param {Profile} profile @param {number} stack */
function add(to, { states, weights, counts, baseWeights, baseCounts }, stack) {
  if (to.last === stack) return;
  to.last = stack;
  to.weight += weights[stack];
  to.count += counts[stack];
  if (baseWeights && baseCounts) {
    to.base += baseWeights[stack];
    to.baseCount += baseCounts[stack];
    if (states[stack] === RUNNING) return;
    to.waiting += weights[stack];
    to.baseWaiting += baseWeights[stack];
  }
}

/** @template Key @param {Map<Key, Sums>} map @param {Key} key */
function sumsAt(map, key) {
  const sums = map.get(key) ?? { self: newSum(), total: newSum() };
  map.set(key, sums);
  return sums;
}

/** A row for each name of code, whatever its kinds, as in the daemon's reports. */
export const functionSums = oncePerProfile((profile) => {
  const { starts, functionAt } = profile;
  /** @type {Map<string, Row>} */
  const byName = new Map();
  const rowOf = profile.functions.map((func) => {
    const known = isCode(func) && byName.get(func.name);
    const row = known || { func, self: newSum(), total: newSum() };
    if (known) row.func = { name: func.name, kind: "mixed", module: "[several]" };
    if (isCode(func)) byName.set(func.name, row);
    return row;
  });
  for (let stack = 0; stack < profile.size; stack++) {
    const end = codeEnd(profile, stack);
    for (let at = starts[stack]; at < end; at++) add(rowOf[functionAt[at]].total, profile, stack);
    add(rowOf[functionAt[end - 1]].self, profile, stack);
  }
  return byName;
});

/**
 * What is next to a function: its callers and callees, and its lines in each file. The self of a
 * call is of the stacks that end with it.
 * @param {Profile} profile
 * @param {string} name
 */
export function surroundings(profile, name) {
  const { starts, functionAt, frames } = profile;
  const frameAt = framesOf(profile);
  const isNamed = profile.functions.map((func) => func.name === name);
  /** @type {Map<number, Sums>[]} */
  const [callers, callees] = [new Map(), new Map()];
  /** @type {Map<string, Map<number, Sums>>} */
  const files = new Map();

  for (let stack = 0; stack < profile.size; stack++) {
    const end = codeEnd(profile, stack);
    for (let at = starts[stack] + 1; at < end; at++) {
      if (!isNamed[functionAt[at]]) continue;
      const caller = sumsAt(callers, functionAt[at - 1]);
      add(caller.total, profile, stack);
      if (at + 1 === end) add(caller.self, profile, stack);
      if (at + 1 < starts[stack + 1]) {
        const callee = sumsAt(callees, functionAt[at + 1]);
        add(callee.total, profile, stack);
        if (at + 2 === end) add(callee.self, profile, stack);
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
