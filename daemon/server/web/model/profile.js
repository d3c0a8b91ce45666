/* A profile as /api/v1/profile sends it, unpacked into flat arrays. */

import { count, WEIGHTS } from "../core/format.js";

/**
 * A stack starts with its process, and that of a wait ends with its reason. Those are the kinds
 * "process", "blocked" and "runnable"; they are drawn as frames, but are no code. A row for
 * functions of one name and several kinds is "mixed". Where a capture has several events, a
 * stack ends with the name of its "event".
 * @typedef {"native" | "kernel" | "interpreted" | "generated" | "gap" | "process" | "blocked" |
 *   "runnable" | "event" | "mixed"} Kind
 * @typedef {{name: string, kind: Kind, module?: string}} Func
 */

/**
 * A function whose calls were counted. If it has no times, untimed says why.
 * @typedef {{name: string, module: string, untimed: string | null, calls: number, returned: number,
 *   total_ns: number, self_ns: number, max_ns: number}} Probed
 */

/**
 * @typedef {object} Packed
 * @property {string} unit of the weights
 * @property {Probed[]} [probed]
 * @property {number} duration_ns
 * @property {string[]} comments
 * @property {Func[]} functions
 * @property {string[]} files
 * @property {number[]} frames three numbers each: function, file, line
 * @property {string} stacks numbers, for each stack: how many frames it shares with the one before,
 *   how many follow, and those
 * @property {number[]} weights
 * @property {number[]} counts
 * @property {number[]} [base_weights]
 * @property {number[]} [base_counts]
 * @property {import("./noise.js").Noise} [noise] of a difference
 */

/** @typedef {ReturnType<typeof decodeProfile>} Profile */

/** The values of a profile's states, which has one for each stack. */
export const [RUNNING, RUNNABLE, BLOCKED] = [0, 1, 2];

/** @param {ArrayLike<number>} values */
export function sum(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

/** @param {Func} func */
export const isCode = ({ kind }) => kind !== "process" && kind !== "blocked" && kind !== "runnable";

/**
 * Numbers are in base 32. A last digit counts from "0", and those before it from "_".
 * @param {string} text
 */
function readNumbers(text) {
  const digits = new TextEncoder().encode(text);
  const numbers = new Int32Array(digits.length);
  let size = 0;
  for (let i = 0; i < digits.length; i++) {
    let value = 0;
    for (; digits[i] >= 0x5f; i++) value = (value + digits[i] - 0x5f) << 5;
    numbers[size++] = value + digits[i] - 0x30;
  }
  return numbers.subarray(0, size);
}

/**
 * Writes the stacks out end to end, with each frame replaced by its value.
 * @param {Int32Array} stacks
 * @param {Int32Array} starts
 * @param {Int32Array} values
 */
function unfold(stacks, starts, values) {
  const size = starts.length - 1;
  const all = new (values.length > 0xffff ? Uint32Array : Uint16Array)(starts[size]);
  for (let s = 0, at = 0; s < size; s++) {
    const shared = stacks[at];
    const end = starts[s + 1];
    if (shared) all.copyWithin(starts[s], starts[s - 1], starts[s - 1] + shared);
    at += 2;
    for (let to = starts[s] + shared; to < end; to++) all[to] = values[stacks[at++]];
  }
  return all;
}

/** @param {Packed} packed */
export function decodeProfile(packed) {
  const { frames, functions } = packed;
  const stacks = readNumbers(packed.stacks);
  const size = packed.weights.length;
  const [weights, counts] = [new Float64Array(packed.weights), new Float64Array(packed.counts)];

  // Stack s is starts[s] up to starts[s + 1], root first, in functionAt and in framesOf()'s result.
  const starts = new Int32Array(size + 1);
  const shares = new Int32Array(size);
  for (let s = 0, at = 0; s < size; s++, at += 2 + stacks[at + 1]) {
    shares[s] = stacks[at];
    starts[s + 1] = starts[s] + stacks[at] + stacks[at + 1];
  }
  const functionAt = unfold(stacks, starts,
    new Int32Array(frames.length / 3).map((_, frame) => frames[3 * frame]));

  const stateOf = Uint8Array.from(functions,
    ({ kind }) => (kind === "blocked" ? BLOCKED : kind === "runnable" ? RUNNABLE : RUNNING));
  const states = new Uint8Array(size).map((_, s) => stateOf[functionAt[starts[s + 1] - 1]]);
  const baseWeights = packed.base_weights ? new Float64Array(packed.base_weights) : null;
  const { print, noun } = WEIGHTS[packed.unit] ?? WEIGHTS.nanoseconds;
  const isCount = packed.unit === "count";
  const counted = packed.probed ? "calls" : "events";
  for (const func of isCount ? functions : []) {
    if (func.kind === "gap" && !func.name.startsWith("[")) func.kind = "event";
  }
  return {
    // How to print a weight, and what it is of.
    print, noun: isCount ? counted : noun, counted,
    probed: packed.probed ?? null, hasTimes: !isCount && weights.some(Boolean),
    durationNs: packed.duration_ns, comments: packed.comments, files: packed.files,
    functions, frames, size, stacks, starts, shares, functionAt, states, weights, counts,
    baseWeights, baseCounts: packed.base_counts ?? null, noise: packed.noise ?? null,
    total: sum(weights),
    baseTotal: sum(baseWeights ?? []),
  };
}

/**
 * Where the code of a stack ends, in functionAt.
 * @param {Profile} profile
 * @param {number} stack
 */
export function codeEnd({ starts, states }, stack) {
  return starts[stack + 1] - (states[stack] === RUNNING ? 0 : 1);
}

/**
 * Remembers a costly result for as long as its profile lives.
 * @template Result
 * @param {(profile: Profile) => Result} compute
 * @returns {(profile: Profile) => Result}
 */
export function oncePerProfile(compute) {
  const results = new WeakMap();
  return (profile) => {
    if (!results.has(profile)) results.set(profile, compute(profile));
    return results.get(profile);
  };
}

/** The same calls, weighed by their number. */
export const byCount = oncePerProfile((profile) => ({
  ...profile, weights: profile.counts, total: sum(profile.counts), print: count,
  noun: profile.counted,
}));

/** As functionAt, but with frames, which know their lines. Few views need them. */
export const framesOf = oncePerProfile(({ stacks, starts, frames }) => unfold(stacks, starts,
  new Int32Array(frames.length / 3).map((_, frame) => frame)));

/**
 * For each stack, the bits that any of its functions has.
 * @param {Profile} profile
 * @param {Uint8Array} bitsOf by function
 */
export function markStacks({ size, starts, shares, functionAt }, bitsOf) {
  const marks = new Uint8Array(size);
  if (!bitsOf.some(Boolean)) return marks;
  // The bits down to each depth, which hold for as far as the next stack is the same.
  const above = [0];
  for (let stack = 0; stack < size; stack++) {
    let depth = shares[stack];
    let bits = above[depth];
    for (let at = starts[stack] + depth; at < starts[stack + 1]; at++) {
      above[++depth] = bits |= bitsOf[functionAt[at]];
    }
    marks[stack] = bits;
  }
  return marks;
}
