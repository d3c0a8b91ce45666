/* dwell's own figures, from the text of /metrics. */

import { sum } from "./profile.js";

/** @typedef {ReturnType<typeof parseMetrics>} Metrics */

/** @param {string} text */
export function parseMetrics(text) {
  const lines = [...text.matchAll(/^dwell_(\w+)(?:\{\w+="([^"]*)".*\})? (\S+)$/gm)];
  /**
   * Each value of a metric after that of its first label.
   * @param {string} name
   * @returns {[string, number][]}
   */
  const series = (name) => lines.filter((line) => line[1] === name)
    .map(([, , label, value]) => [label, Number(value)]);
  /** @param {string} name */
  const total = (name) => sum(series(name).map(([, value]) => value));
  return { series, total };
}
