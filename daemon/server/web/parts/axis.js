/* Time along a canvas: where a moment lies, the ticks, and the bar under the pointer. */

import { day, duration, localTime, rounded } from "../core/format.js";
import { colour } from "../core/theme.js";
import { swatch } from "../core/tooltip.js";

/** @typedef {import("../core/query.js").Bar} Bar */
/** @typedef {import("../core/query.js").Series} Series */
/** @typedef {import("../core/canvas.js").Pen} Pen */

/** @type {Record<Series, string>} */
export const SERIES_NAMES = {
  running: "Running", runnable: "Runnable", blocked: "Blocked", idle: "Idle",
};
export const SERIES = /** @type {Series[]} */ (Object.keys(SERIES_NAMES));

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86400;
const STEPS_S = [1, 2, 5, 10, 15, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE,
  30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY];
const TICK_SPACING = 90;

export class Axis {
  /** @param {import("../core/state.js").Range} range @param {number} width */
  constructor({ from, to }, width) {
    this.from = from;
    this.to = to;
    this.width = width;
  }

  /** @param {number} ms */
  x(ms) {
    return (ms - this.from) / (this.to - this.from) * this.width;
  }

  /**
   * A bar's left edge and width, on whole pixels.
   * @param {import("../core/state.js").Range} bar
   */
  place({ from, to }) {
    const left = Math.round(this.x(from));
    return [left, Math.max(Math.round(this.x(to)) - left, 1)];
  }

  /**
   * The index of the bar nearest to a position.
   * @param {Bar[]} bars
   * @param {number} x
   */
  nearest(bars, x) {
    const distances = bars.map(({ from, to }) => Math.max(this.x(from) - x, x - this.x(to)));
    return distances.indexOf(Math.min(...distances));
  }

  /**
   * Draws a line down to each tick's label.
   * @param {Pen} pen
   * @param {number} labelY
   */
  drawTicks(pen, labelY) {
    const leastS = (this.to - this.from) / 1e3 * TICK_SPACING / this.width;
    const stepS = STEPS_S.find((step) => step >= leastS) ?? Math.ceil(leastS / DAY) * DAY;
    const step = stepS * 1e3;
    const zone = new Date(this.from).getTimezoneOffset() * 60e3;

    pen.textAlign = "center";
    for (let ms = Math.ceil((this.from - zone) / step) * step + zone; ms < this.to; ms += step) {
      const x = Math.round(this.x(ms));
      const clock = localTime(ms).slice(11, stepS < MINUTE ? 19 : 16);
      pen.fillStyle = colour("line");
      pen.fillRect(x, 0, 1, labelY - 7);
      pen.fillStyle = colour("faint");
      if (x > 26 && x < this.width - 26) {
        pen.fillText(clock === "00:00" || stepS >= DAY ? day(ms) : clock, x, labelY);
      }
    }
  }
}

/**
 * A tooltip's rows for one bar of a lane.
 * @param {import("../core/query.js").Lane} lane
 * @param {Bar[]} bars
 * @param {number} index
 */
export function seriesRows(lane, bars, index, shown = SERIES) {
  return shown.map((series) => [
    swatch(series, SERIES_NAMES[series]), duration(lane[series][index]),
    `${rounded(lane[series][index] / bars[index].covered_ns)} threads`]);
}
