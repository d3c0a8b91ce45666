/* A weight as time, a count or a percentage, and the columns that show one. */

import { span } from "../core/dom.js";
import { count, percent, signed } from "../core/format.js";
import { isNoise, NOISE_LEGEND } from "../model/noise.js";
import { sum } from "../model/profile.js";
import { meter } from "../parts/widgets.js";

/** @typedef {import("../model/noise.js").Pair & {count: number, baseCount?: number}} Amount */

export class Measure {
  /**
   * @param {import("../core/query.js").Context} context
   * @param {import("../model/profile.js").Profile} profile
   * @param {Amount} [full] what fills a bar, if not the whole profile
   */
  constructor({ state, type }, profile, full) {
    this.counts = state.show === "count" && Boolean(type.counts);
    this.whole = this.counts ? sum(profile.counts) : profile.total;
    this.full = full && this.of(full) || this.whole;
    this.profile = profile;
    this.isDifference = Boolean(profile.baseWeights);
    /** @type {(value: number) => string} */
    this.print = this.counts ? count :
      state.show === "percent" ? (value) => percent(value, this.whole) : profile.print;
  }

  /** @param {Amount} amount */
  of(amount) {
    return this.counts ? amount.count : amount.weight;
  }

  /** @param {Amount} amount */
  change(amount) {
    return this.of(amount) - (this.counts ? amount.baseCount ?? 0 : amount.base);
  }

  /** @param {Amount} amount */
  cell(amount) {
    const value = this.of(amount);
    return value ? meter(this.print(value), value / this.full) : span("meter faint", "–");
  }

  /**
   * A count of samples is as uncertain as their weight.
   * @param {Amount} amount
   */
  changeCell(amount) {
    const change = this.change(amount);
    const text = signed(change, this.print);
    if (!change) return meter(text, 0, "faint");
    if (!isNoise(this.profile, amount)) {
      return meter(text, change / this.full, change > 0 ? "more" : "less");
    }
    const cell = meter(`~${text}`, change / this.full, "faint");
    cell.title = NOISE_LEGEND;
    return cell;
  }

  /**
   * The column of a weight and, in a difference, that of its change.
   * @template Row
   * @param {string} title
   * @param {(row: Row) => Amount} pick
   * @param {string} [key]
   * @returns {import("../parts/table.js").Column<Row>[]}
   */
  columns(title, pick, key) {
    /** @param {Row} row */
    const change = (row) => this.change(pick(row));
    /** @type {import("../parts/table.js").Column<Row>[]} */
    const both = [{
      title, key, classes: "number",
      order: (row) => this.of(pick(row)),
      cell: (row) => this.cell(pick(row)),
    }, {
      title: "Change", key: key && `${key}_change`, classes: "number", order: change,
      cell: (row) => this.changeCell(pick(row)),
    }];
    return this.isDifference ? both : both.slice(0, 1);
  }
}
