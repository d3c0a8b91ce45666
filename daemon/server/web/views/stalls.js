/* Single waits: the longest of the range, those still going on, and every thread at this moment. */

import { load } from "../core/api.js";
import { div, element, span } from "../core/dom.js";
import { count, duration, moment } from "../core/format.js";
import { applies, hidesIdle, timeParameters } from "../core/query.js";
import { filterParameter, go } from "../core/state.js";
import { matcher } from "../model/search.js";
import { card, link, notice, segments } from "../parts/widgets.js";
import { unrecorded, wayOut } from "./empty.js";
import { reasonTag, siteName, stallDetail, threadName } from "./stall_detail.js";

/** @typedef {import("../core/query.js").Context} Context */
/** @typedef {import("./stall_detail.js").Wait} Wait */

const LISTS = { longest: "Longest", stuck: "Stuck now", threads: "Threads now" };
const LEAST = { "1ms": "≥ 1 ms", "10ms": "10 ms", "100ms": "100 ms", "1s": "1 s" };
const MOST_ROWS = 300;

/** @param {Context} context */
export function stallControls({ state }) {
  const lists = segments(state, "list", LISTS, { stall: "" });
  return state.list === "threads" ? lists : [lists, segments(state, "min", LEAST)];
}

/**
 * @param {Context} context
 * @returns {Promise<{waits: Wait[], matched: number, shed: number, isRecorded: boolean}>}
 */
async function loadWaits(context) {
  const { state, about, type, range } = context;
  const filters = [...state.filters.filter((filter) => applies(filter, about, type))
    .map(filterParameter), ...hidesIdle(context) ? [["idle", "false"]] : []];
  if (state.list === "threads") {
    const { threads } = await load("threads", "threads", filters);
    return { waits: threads, matched: threads.length, shed: 0, isRecorded: true };
  }
  const when = state.list === "stuck" ? [["last", "1s"], ["ongoing", "true"]] :
    timeParameters(range);
  const { stalls, matched, shed, from } = await load("stalls", "stalls",
    [...when, ...filters, ["min", state.min], ["limit", `${MOST_ROWS}`]]);
  return { waits: stalls, matched, shed, isRecorded: from !== null };
}

/** @param {Wait} wait */
const idOf = ({ labels, start, ongoing }) => (ongoing === false ?
  `${labels.tid}-${Date.parse(start ?? "")}` : `${labels.tid}`);

/** @param {Wait} wait @param {boolean} isChosen */
function stallRow(wait, isChosen) {
  const when = wait.ongoing ? "still waiting" : wait.start && moment(Date.parse(wait.start));
  return link({ stall: idOf(wait) },
    { class: "stall", "aria-current": isChosen, "data-key": idOf(wait) },
    span("", threadName(wait), reasonTag(wait)),
    element("strong", {}, wait.start && duration(wait.duration_ns ?? 0)),
    span("faint", siteName(wait) ?? `${wait.labels.comm}`),
    span(wait.ongoing ? "more" : "faint", when));
}

/**
 * Up and down choose the neighbour of the row that has the focus.
 * @param {KeyboardEvent} event
 */
function onKey({ key, target }) {
  const row = /** @type {HTMLElement} */ (target);
  const next = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[key];
  if (!(next instanceof HTMLAnchorElement)) return false;
  next.focus();
  go({ stall: next.dataset.key }, true);
  return true;
}

/** @param {Context} context */
export async function showStalls(context) {
  const { list, min, search, stall } = context.state;
  const { waits: all, matched, shed, isRecorded } = await loadWaits(context);
  const matches = matcher(search);
  const waits = all.filter((wait) => !search ||
    [threadName(wait), ...wait.stack ?? [], ...wait.waker?.stack ?? []].some(matches))
    .slice(0, MOST_ROWS);
  const chosen = waits.find((wait) => idOf(wait) === stall) ?? waits[0];

  if (!chosen && all.length) return notice("No stack matches the search");
  if (!chosen && !isRecorded) {
    return unrecorded(link({ range: "" }, { class: "button" }, "Clear the range"));
  }
  if (!chosen) {
    return notice(list === "longest" ? "No stalls" : "Nothing is stuck",
      list === "longest" ? `No wait in this range lasted ${min} or more.` :
        "No thread is in such a wait at this moment.", wayOut(context));
  }
  return div("stalls",
    card(list === "threads" ? "Threads" : "Stalls",
      `${count(waits.length)} of ${count(matched)}${shed ? `; ${count(shed)} were not kept` : ""}`,
      element("div", {
        class: "scroller", "data-key": list,
        keydown: (/** @type {KeyboardEvent} */ event) => onKey(event) && event.preventDefault(),
      }, waits.map((wait) => stallRow(wait, wait === chosen)))),
    stallDetail(context, chosen, chosen.ongoing !== false));
}
