/* A function's page: its callers, its callees and its lines. */

import { div, element, span } from "../core/dom.js";
import { count, duration, percent, signed } from "../core/format.js";
import { loadProfile } from "../core/query.js";
import { narrowed } from "../core/state.js";
import { swatch } from "../core/tooltip.js";
import { functionSums, surroundings } from "../model/functions.js";
import { noiseMark } from "../model/noise.js";
import { table } from "../parts/table.js";
import { KIND_NAMES, card, figure, functionLink, link, notice } from "../parts/widgets.js";
import { Measure } from "./measure.js";
import { sourceCard } from "./source.js";

/** @typedef {import("../model/functions.js").Sums} Sums */
/** @typedef {import("../model/profile.js").Profile} Profile */

/** Inlining and macros can spread a function over many files. */
const MOST_FILES = 4;

/**
 * @param {string} title
 * @param {Map<number, Sums>} neighbours
 * @param {Profile} profile
 * @param {Measure} measure
 */
function neighbourCard(title, neighbours, profile, measure) {
  const rows = [...neighbours].sort(([, a], [, b]) => b.total.weight - a.total.weight);
  /** @type {import("../parts/table.js").Column<[number, Sums]>[]} */
  const calls = profile.probed ? [{ title: "Calls", classes: "number bare faint",
    cell: ([, { self }]) => self.count > 0 && `${count(self.count)} ×` }] : [];
  return card(title, null, !rows.length ? div("faint none", "None.") :
    element("div", { class: "scroller", "data-key": title }, table(rows, [
      ...measure.columns("Total", (/** @type {[number, Sums]} */ [, { total }]) => total),
      ...calls,
      { title: "Function", cell: ([func]) => functionLink(profile.functions[func]) },
    ])));
}

/** @param {string} title @param {import("../model/functions.js").Sum} sum @param {Profile} all */
function weightFigure(title, sum, all) {
  const change = noiseMark(all, sum) + signed(sum.weight - sum.base, duration);
  return figure(title, all.print(sum.weight),
    all.baseWeights ? `${change} against the base` : `${percent(sum.weight, all.total)} of all`);
}

/** @param {import("../core/query.js").Context} context */
export async function showFunction(context) {
  const { state } = context;
  const profile = await loadProfile(context);
  const row = functionSums(profile).get(state.function);
  if (!row) {
    return notice(`This function has no ${profile.noun} here`,
      `No stack of this type and range holds ${state.function}.`,
      link({ view: "functions", function: "" }, { class: "button" }, "Show all functions"));
  }

  const { func, self, total } = row;
  const { callers, callees, files } = surroundings(profile, func.name);
  const measure = new Measure(context, profile, total);
  /** @param {Map<number, Sums>} lines */
  const heaviest = (lines) => Math.max(...[...lines.values()].map((line) => line.total.weight));
  const sources = await Promise.all([...files].sort(([, a], [, b]) => heaviest(b) - heaviest(a))
    .slice(0, MOST_FILES).map(([file, lines], i) => sourceCard(file, lines, measure, i)));
  const pattern = `^${func.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;

  return div("function-page",
    div("heading",
      div("name", element("h2", { title: func.name }, func.name),
        div("controls", swatch(func.kind, KIND_NAMES[func.kind]), span("faint", func.module),
          link({ view: "flame", zoom: "", filters: narrowed(state.filters, "focus", pattern) },
            { class: "plain" }, "Flame graph of its stacks"))),
      profile.probed && self.count > 0 && figure("Calls", count(self.count), "exactly"),
      weightFigure("Self", self, profile), weightFigure("Total", total, profile)),
    div("neighbours", neighbourCard("Callers", callers, profile, measure),
      neighbourCard("Callees", callees, profile, measure)),
    div("sources", sources.length ? sources : card("Source", null, notice("No line numbers",
      func.kind === "kernel" ? "dwell reads no line numbers for the kernel." :
        "This code came without debug information. Build it with -g, install its debug package, " +
        "or start dwell with DEBUGINFOD_URLS set."))));
}
