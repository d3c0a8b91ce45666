/* The weight of the stacks that lack something. */

import { markStacks, oncePerProfile } from "./profile.js";

/** A share of the weight below which a hole does not change what a profile says. */
export const HARMLESS = 0.01;

const [LOST, TRUNCATED, UNNAMED, ANONYMOUS] = [1, 2, 4, 8];

/** @param {import("./profile.js").Func} func */
function holeIn({ name, kind }) {
  if (kind === "gap") return name === "[lost]" ? LOST : name === "[truncated]" ? TRUNCATED : 0;
  if (kind === "generated" && name === "[anon]") return ANONYMOUS;
  return /\+0x[0-9a-f]+$/.test(name) ? UNNAMED : 0;
}

export const weighHoles = oncePerProfile((profile) => {
  const { size, functions, weights } = profile;
  const marks = markStacks(profile, Uint8Array.from(functions, holeIn));
  const sums = { lost: 0, truncated: 0, unnamed: 0, anonymous: 0 };
  for (let stack = 0; stack < size; stack++) {
    const holes = marks[stack];
    if (holes & LOST) sums.lost += weights[stack];
    if (holes & TRUNCATED) sums.truncated += weights[stack];
    if (holes & UNNAMED) sums.unnamed += weights[stack];
    if (holes & ANONYMOUS) sums.anonymous += weights[stack];
  }
  return sums;
});
