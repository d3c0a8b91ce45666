/* Numbers and times as people read them. Times are in the browser's zone. */

/** @type {[number, string, number][]} each unit's size in ns, its name, and where it starts */
const UNITS = [
  [86400e9, "d", 4], [3600e9, "h", 2], [60e9, "min", 10], [1e9, "s", 0.9995], [1e6, "ms", 0.9995],
  [1e3, "µs", 0.9995],
];

/**
 * Three significant digits, but never fewer than the whole part.
 * @param {number} value
 */
export function rounded(value) {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} ns */
export function duration(ns) {
  const unit = UNITS.find(([size, , start]) => Math.abs(ns) >= size * start);
  return unit ? `${rounded(ns / unit[0])} ${unit[1]}` : ns ? `${Math.round(ns)} ns` : "0";
}

/**
 * Never rounds something down to nothing.
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share && Math.abs(share) < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
export const count = (value) => GROUPED.format(value);

/** @param {number} size */
export function bytes(size) {
  return size >= 2 ** 30 ? `${rounded(size / 2 ** 30)} GB` : `${rounded(size / 2 ** 20)} MB`;
}

/**
 * For each unit of the daemon's types: how to print a weight, and what it is of.
 * @type {Record<string, {print: (weight: number) => string, noun: string}>}
 */
export const WEIGHTS = {
  nanoseconds: { print: duration, noun: "time" },
  bytes: { print: (size) => (size < 2 ** 20 ? `${count(size)} B` : bytes(size)), noun: "bytes" },
  count: { print: count, noun: "count" },
};

/** @param {number} value @param {(value: number) => string} print */
export function signed(value, print) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + print(Math.abs(value));
}

/**
 * Returns YYYY-MM-DDTHH:MM:SS.mmm.
 * @param {number} ms
 */
export function localTime(ms) {
  return new Date(ms - new Date(ms).getTimezoneOffset() * 60e3).toISOString().slice(0, -1);
}

/** @param {number} ms */
export const day = (ms) => new Date(ms).toLocaleDateString("en-US", {
  month: "short", day: "numeric",
});

/**
 * With the day, unless that is today.
 * @param {number} ms
 */
export function moment(ms, withMilliseconds = false) {
  const clock = localTime(ms).slice(11, withMilliseconds ? 23 : 19);
  return day(ms) === day(Date.now()) ? clock : `${day(ms)} ${clock}`;
}

/** @param {import("./state.js").Range} range */
export function period({ from, to }) {
  return `${moment(from)} – ${day(from) === day(to) ? localTime(to).slice(11, 19) : moment(to)}`;
}

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {string} text */
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
