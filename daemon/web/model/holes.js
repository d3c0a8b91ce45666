/* The weight of the stacks that lack something. */

import { oncePerProfile } from "./profile.js";

/** A share of the weight below which a hole does not change what a profile says. */
export const HARMLESS = 0.01;

const [LOST, TRUNCATED, UNNAMED] = [1, 2, 4];

/** @param {import("./profile.js").Func} func */
function holeIn({ name, kind }) {
  if (kind === "gap") return name === "[lost]" ? LOST : name === "[truncated]" ? TRUNCATED : 0;
  return /\+0x[0-9a-f]+$/.test(name) ? UNNAMED : 0;
}

export const weighHoles = oncePerProfile(({ size, starts, functionAt, functions, weights }) => {
  const holeOf = Uint8Array.from(functions, holeIn);
  const sums = { lost: 0, truncated: 0, unnamed: 0 };
  for (let stack = 0; stack < size; stack++) {
    let holes = 0;
    for (let at = starts[stack]; at < starts[stack + 1]; at++) holes |= holeOf[functionAt[at]];
    if (holes & LOST) sums.lost += weights[stack];
    if (holes & TRUNCATED) sums.truncated += weights[stack];
    if (holes & UNNAMED) sums.unnamed += weights[stack];
  }
  return sums;
});
