/* From what the page shows to the parameters of the daemon's routes, and their replies. */

import { byCount, decodeProfile } from "../model/profile.js";
import { load } from "./api.js";
import { filterParameter, parseRange } from "./state.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./state.js").Range} Range */
/** @typedef {import("./state.js").Filter} Filter */
/** @typedef {Record<string, string | number>} Labels */

/**
 * @typedef {{name: string, title: string, unit: string, states: string[], own_labels: string[],
 *   counts: string | null, is_probed: boolean, is_counted: boolean, is_calls: boolean}} Type
 * @typedef {object} About
 * @property {string} version
 * @property {string} host
 * @property {number} uptime_ns
 * @property {boolean} allows_probes
 * @property {Type[]} types
 * @property {{name: string, summary: string, extension: string, takes_base: boolean}[]} formats
 * @property {Record<string, {states: string[], is_common: boolean}>} labels
 * @property {Record<string, string>} reasons the state of each
 */

/**
 * Each of a lane's series has a figure in nanoseconds for each bar.
 * @typedef {"running" | "runnable" | "blocked" | "idle"} Series
 * @typedef {{labels: Labels} & Record<Series, number[]>} Lane
 * @typedef {Range & {covered_ns: number}} Bar
 * @typedef {{now: number, bars: Bar[], lanes: Lane[], lane_count: number}} Timeline
 */

/**
 * @typedef {object} Context what every part of the page draws from
 * @property {State} state
 * @property {About} about
 * @property {Type} type
 * @property {Range} range the chosen time, or else all that the timeline shows
 * @property {Range | null} base
 */

/** @typedef {{value: string, ns: number, note?: string}} FacetValue */
/** @typedef {Record<string, {values: FacetValue[], count: number, ns: number}>} Facets */

const FUNCTION_FILTERS = ["focus", "ignore"];

/** @param {Range} range */
export function timeParameters({ from, to }, prefix = "") {
  return [[`${prefix}from`, new Date(from).toISOString()],
    [`${prefix}to`, new Date(to).toISOString()]];
}

/**
 * A filter that means nothing for a type, such as a wait's reason for CPU time, lies dormant.
 * @param {Filter} filter
 * @param {About} about
 * @param {Pick<Type, "states" | "own_labels">} type
 */
export function applies({ label, value, excludes }, about, type) {
  if (!Object.hasOwn(about.labels, label)) return true;
  if (label === "state" && excludes && type.states.every((state) => state === value)) return false;
  const only = label === "state" ? value : label === "reason" && about.reasons[value];
  const states = only ? [only] : about.labels[label].states;
  return states.some((state) => type.states.includes(state)) &&
    (about.labels[label].is_common || type.own_labels.includes(label));
}

/** @param {Type} type */
export const hasWaits = (type) => type.states.includes("blocked");

/** @param {Context} context */
export function hidesIdle({ state, type }) {
  return hasWaits(type) && state.waits !== "all" &&
    !state.filters.some(({ label }) => label === "idle");
}

/**
 * The filters on labels that suit a route which sees threads in the given states.
 * @param {State} state @param {About} about @param {string[]} states
 */
export function labelParameters(state, about, states) {
  return state.filters
    .filter((filter) => !FUNCTION_FILTERS.includes(filter.label) &&
      applies(filter, about, { states, own_labels: [] }))
    .map(filterParameter);
}

/** @param {Context} context */
export function profileParameters(context, withBase = true) {
  const { state, about, type, range, base } = context;
  return [
    ["type", type.name],
    ...type.is_probed ? [["capture", state.capture]] : timeParameters(range),
    ...base && withBase ? timeParameters(base, "base_") : [],
    ...state.filters.filter((filter) => applies(filter, about, type)).map(filterParameter),
    ...hidesIdle(context) ? [["idle", "false"]] : [],
  ];
}

/**
 * A capture's name starts with its type, so that the page can offer it beside the others.
 * @param {State} state
 */
export const capturedType = ({ capture }) => capture.split("-")[0];

/** @returns {Promise<About>} */
const loadAbout = () => load("about", "api/v1/about");

/** @param {Context} context */
export async function loadProfile(context) {
  const profile = await load("profile", "api/v1/profile", profileParameters(context),
    async (response) => decodeProfile(await response.json()));
  return profile.probed && (context.state.show === "count" || !profile.hasTimes) ?
    byCount(profile) : profile;
}

/** @param {Context} context @returns {Promise<Facets>} */
export function loadFacets(context) {
  return load("labels", "api/v1/labels", profileParameters(context, false));
}

/** @param {State} state @param {About} about @param {Type} type @returns {Promise<Timeline>} */
function loadTimeline(state, about, type) {
  const span = parseRange(state.span);
  return load("timeline", "api/v1/timeline", [
    ...span ? timeParameters(span) : [["last", state.last]],
    ...labelParameters(state, about, type.states),
  ]);
}

/**
 * Finds out which time a state means. A capture, and the form for one, have no timeline.
 * @param {State} state
 * @param {string} typeName
 */
export async function loadContext(state, typeName) {
  const about = await loadAbout();
  const type = about.types.find(({ name }) => name === typeName);
  if (!type) throw new Error(`There is no type of profile called “${typeName}”.`);
  if (type.is_probed || state.view === "probes") {
    const range = { from: Date.now() - 60e3, to: Date.now() };
    return { context: { state, about, type, range, base: null }, timeline: null, shown: range };
  }
  const timeline = await loadTimeline(state, about, type);
  const { bars, now } = timeline;
  const shown = bars.length ? { from: bars[0].from, to: bars[bars.length - 1].to } :
    parseRange(state.span) ?? { from: now - 60e3, to: now };
  const range = parseRange(state.range) ?? shown;
  return { context: { state, about, type, range, base: parseRange(state.base) }, timeline, shown };
}
