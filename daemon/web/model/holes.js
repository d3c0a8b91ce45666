/* The weight of the stacks that lack something. */

import { oncePerProfile } from "./profile.js";

export const weighHoles = oncePerProfile(({ size, starts, functionAt, functions, weights }) => {
  const isUnnamed = functions.map(({ name }) => /\+0x[0-9a-f]+$/.test(name));
  const holes = { lost: 0, truncated: 0, unnamed: 0 };
  /** @type {Map<string, number>} */
  const modules = new Map();

  for (let stack = 0; stack < size; stack++) {
    /** @type {Set<string>} */
    const unnamedIn = new Set();
    for (let at = starts[stack]; at < starts[stack + 1]; at++) {
      const { name, kind, module } = functions[functionAt[at]];
      if (isUnnamed[functionAt[at]] && module) unnamedIn.add(module);
      if (kind === "gap" && name === "[lost]") holes.lost += weights[stack];
      if (kind === "gap" && name === "[truncated]") holes.truncated += weights[stack];
    }
    if (unnamedIn.size) holes.unnamed += weights[stack];
    for (const path of unnamedIn) modules.set(path, (modules.get(path) ?? 0) + weights[stack]);
  }
  return { ...holes, modules: [...modules].sort(([, a], [, b]) => b - a) };
});
