/* A profile as /api/v1/profile sends it, unpacked into flat arrays. */

/**
 * A stack starts with its process, and that of a wait ends with its reason. Those are the kinds
 * "process", "blocked" and "runnable"; they are drawn as frames, but are no code.
 * @typedef {"native" | "kernel" | "interpreted" | "generated" | "gap" | "process" | "blocked" |
 *   "runnable"} Kind
 * @typedef {{name: string, kind: Kind, module?: string}} Func
 */

/**
 * @typedef {object} Packed
 * @property {number} duration_ns
 * @property {string[]} comments
 * @property {Func[]} functions
 * @property {string[]} files
 * @property {number[]} frames three numbers each: function, file, line
 * @property {number[]} stacks for each: how many frames it shares with the one before, how many
 *   follow, and those
 * @property {number[]} weights
 * @property {number[]} counts
 * @property {number[]} [base_weights]
 * @property {number[]} [base_counts]
 */

/** @typedef {ReturnType<typeof decodeProfile>} Profile */

/** The values of a profile's states, which has one for each stack. */
export const [RUNNING, RUNNABLE, BLOCKED] = [0, 1, 2];

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {Func} func */
export const isCode = ({ kind }) => kind !== "process" && kind !== "blocked" && kind !== "runnable";

/** @param {Packed} packed */
export function decodeProfile(packed) {
  const { stacks, frames, functions, weights, counts } = packed;
  const size = weights.length;

  // Stack s is starts[s] up to starts[s + 1], root first, in both frameAt and functionAt.
  const starts = new Int32Array(size + 1);
  for (let s = 0, at = 0; s < size; s++, at += 2 + stacks[at + 1]) {
    starts[s + 1] = starts[s] + stacks[at] + stacks[at + 1];
  }
  const frameAt = new Int32Array(starts[size]);
  const functionAt = new Int32Array(starts[size]);
  for (let s = 0, at = 0, to = 0; s < size; s++) {
    const shared = stacks[at++];
    const end = at + 1 + stacks[at++];
    for (let i = 0; i < shared; i++, to++) {
      frameAt[to] = frameAt[starts[s - 1] + i];
      functionAt[to] = functionAt[starts[s - 1] + i];
    }
    for (; at < end; at++, to++) {
      frameAt[to] = stacks[at];
      functionAt[to] = frames[3 * stacks[at]];
    }
  }

  const stateOf = Uint8Array.from(functions,
    ({ kind }) => (kind === "blocked" ? BLOCKED : kind === "runnable" ? RUNNABLE : RUNNING));
  const states = new Uint8Array(size).map((_, s) => stateOf[functionAt[starts[s + 1] - 1]]);
  const baseWeights = packed.base_weights ?? null;
  return {
    durationNs: packed.duration_ns, comments: packed.comments, files: packed.files,
    functions, frames, size, starts, frameAt, functionAt, states, weights, counts, baseWeights,
    baseCounts: packed.base_counts ?? null,
    total: sum(weights),
    baseTotal: sum(baseWeights ?? []),
  };
}

/**
 * Where the code of a stack ends, in frameAt.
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
