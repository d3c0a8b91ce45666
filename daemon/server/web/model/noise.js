/* Whether the change of a weight could come from sampling alone. daemon/server/analysis/noise.h
 * explains the test, and the daemon sends its figures. */

/**
 * The most that one sample weighs, in the profile and then in its base, or 0 for what is exact.
 * @typedef {{deviations: number, running: number[], waiting: number[]}} Noise
 * @typedef {{weight: number, waiting: number, base: number, baseWaiting: number}} Pair
 */

export const NOISE_LEGEND = "~ marks a change that sampling alone can explain.";

/** @param {{noise: Noise | null}} profile @param {Pair} pair */
export function isNoise({ noise }, { weight, waiting, base, baseWaiting }) {
  if (!noise || weight === base) return false;
  const parts = [[weight - waiting, base - baseWaiting, ...noise.running],
    [waiting, baseWaiting, ...noise.waiting]];
  let [variance, halfStep] = [0, 0];
  for (const [part, basePart, step, baseStep] of parts) {
    if (!part && !basePart) continue;
    variance += part * baseStep + basePart * step;
    halfStep = Math.max(halfStep, (step + baseStep) / 2);
  }
  return Math.abs(weight - base) <= noise.deviations * Math.sqrt(variance) + halfStep;
}

/**
 * What goes before a change.
 * @param {{noise: Noise | null}} profile
 * @param {Pair} pair
 */
export const noiseMark = (profile, pair) => (isNoise(profile, pair) ? "~" : "");
