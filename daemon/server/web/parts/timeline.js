/* The timeline, on which ranges are chosen. A range snaps to the edges of the daemon's windows, so
 * what is marked is exactly what the views count. */

import { pointIn, whenSized } from "../core/canvas.js";
import { byId, div, element, fill, span } from "../core/dom.js";
import { duration, period, rounded } from "../core/format.js";
import { go, parseRange, rangeText } from "../core/state.js";
import { hideTooltip, showTooltip, swatch } from "../core/tooltip.js";
import { Axis, SERIES_NAMES, seriesRows } from "./axis.js";
import { drawTimeline, stripsOf } from "./timeline_chart.js";
import { link } from "./widgets.js";

/** @typedef {import("../core/state.js").Range} Range */
/** @typedef {import("../core/query.js").Context} Context */
/** @typedef {import("../core/query.js").Timeline} Timeline */

/** Whether the next drag chooses the base of a difference. */
let awaitsBase = false;

/** @param {string} name @param {Range} range @param {"range" | "base"} setting */
function rangeChip(name, range, setting) {
  return span(`chip ${setting}`, span("faint", name), period(range),
    span("faint", duration((range.to - range.from) * 1e6)),
    link({ [setting]: "" }, { class: "remove", "aria-label": `Clear the ${setting}` }, "×"));
}

/** @param {Context} context @param {() => void} refresh */
function caption({ state, range, base }, refresh) {
  const isChosen = Boolean(parseRange(state.range));
  const hint = awaitsBase ? "Now drag over the time to compare with." :
    !isChosen && "Drag to choose a range.";
  return div("caption",
    isChosen ? rangeChip("Range", range, "range") : span("whole", period(range)),
    base && rangeChip("Base", base, "base"),
    hint && span(awaitsBase ? "prompt" : "faint", hint),
    span("spacer"),
    isChosen && link({ span: state.range, range: "" }, { class: "button small" }, "Zoom to range"),
    element("button", {
      class: "small", "aria-pressed": awaitsBase, "data-key": "compare",
      title: "Choose a second range to subtract. Shift-drag does the same.",
      click() {
        awaitsBase = !awaitsBase;
        refresh();
      },
    }, "Compare"));
}

/** @param {Context} context @param {Timeline} timeline @param {Range} shown */
export function showTimeline(context, timeline, shown) {
  const { state, base } = context;
  const { bars, lanes: [lane] } = timeline;
  const strips = stripsOf(timeline, state.waits === "all");
  const marks = { base, accent: parseRange(state.range) };
  const draw = () => drawTimeline(canvas, shown, bars, strips, marks);
  /** @param {MouseEvent} event */
  const barAt = (event) => new Axis(shown, canvas.clientWidth)
    .nearest(bars, pointIn(event, canvas).x);
  /** @param {number} a @param {number} b */
  const between = (a, b) => ({ from: bars[Math.min(a, b)].from, to: bars[Math.max(a, b)].to });
  let anchor = -1;
  let isBase = false;

  /** @param {Range} range */
  function choose(range) {
    awaitsBase = false;
    go(isBase ? { base: rangeText(range) } : { range: rangeText(range), live: "", stall: "" });
  }

  /**
   * Arrows move the range by a bar, and with Shift its end alone.
   * @param {KeyboardEvent} event
   */
  function onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || !bars.length || event.altKey) return;
    const { from, to } = marks.accent ?? { from: Infinity, to: Infinity };
    /** @param {number} index */
    const within = (index) => Math.max(0, Math.min(index, bars.length - 1));
    const first = bars.filter((bar) => bar.to <= from).length;
    const last = marks.accent ? bars.filter((bar) => bar.from < to).length - 1 : first;
    isBase = false;
    event.preventDefault();
    choose(between(within(event.shiftKey ? first : first + step), within(last + step)));
  }

  /** @type {HTMLCanvasElement} */
  const canvas = element("canvas", {
    tabindex: 0, role: "img", "data-key": "chart",
    "aria-label": "Threads running, runnable and blocked over time. Arrow keys choose a range.",
    keydown: onKey,
    pointerleave: hideTooltip,
    /** @param {PointerEvent} event */
    pointerdown(event) {
      if (event.button || !bars.length) return;
      canvas.setPointerCapture(event.pointerId);
      anchor = barAt(event);
      isBase = awaitsBase || event.shiftKey;
    },
    /** @param {PointerEvent} event */
    pointermove(event) {
      const index = barAt(event);
      if (anchor >= 0) {
        const range = marks[isBase ? "base" : "accent"] = between(anchor, index);
        draw();
        showTooltip(event, period(range), duration((range.to - range.from) * 1e6), []);
      } else if (bars.length) {
        showTooltip(event, period(bars[index]), null, seriesRows(lane, bars, index));
      }
    },
    /** @param {PointerEvent} event */
    pointerup: (event) => anchor >= 0 && choose(between(anchor, barAt(event))),
    lostpointercapture() {
      anchor = -1;
    },
  });

  whenSized(canvas, draw);
  fill(byId("timeline"),
    div("legend", span("faint heading", "Threads", span("", "peak")),
      strips.map(({ series, peak }) => div("", swatch(series, SERIES_NAMES[series]),
        span("faint", rounded(peak))))),
    div("chart", caption(context, () => showTimeline(context, timeline, shown)), canvas));
}
