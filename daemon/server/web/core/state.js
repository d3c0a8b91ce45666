/* What the page shows. All of it lives in the URL's fragment, so reload, Back and links work. */

/** @typedef {{from: number, to: number}} Range in Unix milliseconds */
/** @typedef {{label: string, value: string, excludes: boolean}} Filter */

/** Every setting with its default, which the URL leaves out. Any other name is a filter. */
const DEFAULTS = {
  view: "flame",
  type: "cpu",
  last: "15m", // what the timeline spans,
  span: "", // unless this does
  range: "",
  base: "",
  live: "",
  waits: "", // "all" includes the idle ones
  search: "",
  invert: "",
  zoom: "",
  function: "",
  sort: "-self",
  show: "time",
  by: "tid",
  list: "longest",
  min: "10ms",
  stall: "",
  capture: "", // the name under which the daemon keeps what probes counted,
  probes: "", // and what the form held for it
  seconds: "10",
};

/** @typedef {typeof DEFAULTS & {filters: Filter[]}} State */

/** @returns {State} */
export function readState() {
  /** @type {State} */
  const state = { ...DEFAULTS, filters: [] };
  for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
    const excludes = name.endsWith("!");
    if (Object.hasOwn(DEFAULTS, name)) state[/** @type {keyof DEFAULTS} */ (name)] = value;
    else state.filters.push({ label: excludes ? name.slice(0, -1) : name, value, excludes });
  }
  return state;
}

/** @param {Filter} filter @returns {[string, string]} */
export const filterParameter = ({ label, value, excludes }) => [
  excludes ? `${label}!` : label, value];

/**
 * Leaves alone what needs no escape, so that people can read it.
 * @param {string[][]} pairs
 */
export function queryString(pairs) {
  return String(new URLSearchParams(pairs)).replace(/%(3A|2F|21|2C)/g, decodeURIComponent);
}

/**
 * The link to the current view with some changes.
 * @param {Partial<State>} changes
 */
export function href(changes) {
  const { filters, ...settings } = { ...readState(), ...changes };
  const changed = Object.entries(settings)
    .filter(([name, value]) => value !== DEFAULTS[/** @type {keyof DEFAULTS} */ (name)]);
  return `#${queryString([...changed, ...filters.map(filterParameter)])}`;
}

/**
 * @param {Partial<State>} changes
 * @param {boolean} amends whether Back should skip the current view, as when typing
 */
export function go(changes, amends = false) {
  const target = href(changes);
  if (target === href({})) return;
  history[amends ? "replaceState" : "pushState"](null, "", target);
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Reads an ISO 8601 interval.
 * @param {string} text
 * @returns {Range | null}
 */
export function parseRange(text) {
  const [from, to] = text.split("/").map(Date.parse);
  return from < to ? { from, to } : null;
}

/** @param {Range} range */
export function rangeText({ from, to }) {
  return `${new Date(from).toISOString()}/${new Date(to).toISOString()}`;
}

/**
 * Returns the filters with one turned on, or off if it was on.
 * @param {Filter[]} filters
 * @param {Filter} filter
 */
export function toggled(filters, filter) {
  const same = filters.find(({ label, value }) => label === filter.label && value === filter.value);
  const others = filters.filter((other) => other !== same);
  return same?.excludes === filter.excludes ? others : [...others, filter];
}

/**
 * Returns the filters with a label set to one value alone.
 * @param {Filter[]} filters
 * @param {string} label
 * @param {string} value
 */
export function narrowed(filters, label, value) {
  return [...filters.filter((other) => other.label !== label), { label, value, excludes: false }];
}
