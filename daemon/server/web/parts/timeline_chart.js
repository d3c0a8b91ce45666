/* The timeline's picture: a strip for each state, each at its own scale, since a few running
 * threads would vanish beside a thousand blocked ones. */

import { freshPen } from "../core/canvas.js";
import { colour } from "../core/theme.js";
import { Axis } from "./axis.js";

/** @typedef {import("../core/state.js").Range} Range */
/** @typedef {import("../core/query.js").Timeline} Timeline */
/** @typedef {{series: import("../core/query.js").Series, threads: number[], peak: number}} Strip */

const STRIP_HEIGHT = 28;
const HEADROOM = 4;
/** The least that a strip's height stands for, so that noise stays flat. */
const LEAST_PEAK = 0.1;

/**
 * How many threads were in each state, on average, during each bar.
 * @param {Timeline} timeline
 * @param {boolean} withIdle
 * @returns {Strip[]}
 */
export function stripsOf({ bars, lanes: [lane] }, withIdle) {
  return /** @type {const} */ (["running", "runnable", "blocked"]).map((series) => {
    const threads = bars.map((bar, i) => (!lane ? 0 :
      (lane[series][i] + (withIdle && series === "blocked" ? lane.idle[i] : 0)) / bar.covered_ns));
    return { series, threads, peak: Math.max(0, ...threads) };
  });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Range} span
 * @param {Timeline["bars"]} bars
 * @param {Strip[]} strips
 * @param {Record<string, Range | null>} marks ranges by their colours; all else is dimmed
 */
export function drawTimeline(canvas, span, bars, strips, marks) {
  const pen = freshPen(canvas);
  const axis = new Axis(span, canvas.clientWidth);
  const height = strips.length * STRIP_HEIGHT;
  /** @param {Range} bar */
  const isDim = (bar) => marks.accent &&
    !Object.values(marks).some((mark) => mark && bar.from < mark.to && bar.to > mark.from);

  axis.drawTicks(pen, height + 11);
  strips.forEach(({ series, threads, peak }, row) => {
    const floor = (row + 1) * STRIP_HEIGHT;
    pen.fillStyle = colour("line");
    pen.fillRect(0, floor - 1, axis.width, 1);
    pen.fillStyle = colour(series);
    bars.forEach((bar, i) => {
      const [left, width] = axis.place(bar);
      const rise = threads[i] && Math.max(1,
        Math.round(threads[i] / Math.max(peak, LEAST_PEAK) * (STRIP_HEIGHT - HEADROOM)));
      pen.globalAlpha = isDim(bar) ? 0.3 : 0.9;
      pen.fillRect(left, floor - rise, width > 5 ? width - 1 : width, rise);
    });
    pen.globalAlpha = 1;
  });

  for (const [name, mark] of Object.entries(marks)) {
    if (!mark) continue;
    const [left, width] = axis.place(mark);
    pen.fillStyle = pen.strokeStyle = colour(name);
    pen.globalAlpha = 0.08;
    pen.fillRect(left, 0, width, height);
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    pen.strokeRect(left, 0.75, width, height - 0.75);
  }
}
