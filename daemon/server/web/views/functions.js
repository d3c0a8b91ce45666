/* The table of functions. */

import { div, element, span } from "../core/dom.js";
import { capital, count, WEIGHTS } from "../core/format.js";
import { loadProfile } from "../core/query.js";
import { functionSums } from "../model/functions.js";
import { matcher } from "../model/search.js";
import { table } from "../parts/table.js";
import { functionLink, moduleName, notice, segments } from "../parts/widgets.js";
import { callColumns } from "./calls.js";
import { emptiness } from "./empty.js";
import { Measure } from "./measure.js";

/** @typedef {import("../core/query.js").Context} Context */
/** @typedef {import("../model/functions.js").Row} Row */

/** @param {Context} context */
export function measureControls({ state, type }) {
  if (type.is_calls && state.view === "functions") return [];
  return segments(state, "show", {
    time: type.is_counted && !type.counts ? "Count" : capital(WEIGHTS[type.unit].noun),
    ...type.counts && { count: type.is_counted ? "Count" : capital(type.counts) },
    percent: "Percent",
  });
}

/** @param {import("../core/dom.js").Child[]} summary @param {HTMLElement} rows */
function page(summary, rows) {
  return div("column", div("summary", summary),
    element("div", { class: "scroller boxed", "data-key": "functions" }, rows));
}

/**
 * @param {Context} context
 * @param {import("../model/profile.js").Probed[]} probed
 */
function showCalls({ state: { search, sort } }, probed) {
  const matches = matcher(search);
  const rows = probed.filter(({ name }) => matches(name));
  const called = rows.filter(({ calls }) => calls).length;
  return !rows.length ? notice("No function matches the search") : page([
    element("strong", { id: "total" }, `${count(called)} of ${count(rows.length)}`),
    span("faint", `${search ? "matching" : "probed"} functions were called.`,
      rows.some(({ untimed }) => !untimed) &&
        " Times include waits; self leaves out the probed functions that a function calls."),
  ], table(rows, callColumns(probed), sort));
}

/** @param {Context} context */
export async function showFunctions(context) {
  const profile = await loadProfile(context);
  if (profile.probed) return showCalls(context, profile.probed);

  const { search, sort } = context.state;
  const measure = new Measure(context, profile);
  const matches = matcher(search);
  const rows = [...functionSums(profile).values()].filter(({ func }) => matches(func.name))
    .sort((a, b) => b.total.weight - a.total.weight);
  /** @type {import("../parts/table.js").Column<Row>[]} */
  const columns = [
    ...measure.columns("Self", (/** @type {Row} */ row) => row.self, "self"),
    ...measure.columns("Total", (/** @type {Row} */ row) => row.total, "total"),
    { title: "Function", key: "name", order: ({ func }) => func.name,
      cell: ({ func }) => functionLink(func) },
    { title: "Module", key: "module", classes: "module", order: ({ func }) => func.module ?? "",
      cell: ({ func }) => moduleName(func) },
  ];

  return emptiness(context, profile) ?? (!rows.length ? notice("No function matches the search") :
    page([
      element("strong", { id: "total" }, profile.print(profile.total)),
      span("faint", `in ${count(rows.length)} ${search ? "matching " : ""}functions. ` +
        `Self is a function's own ${profile.noun}; total includes what it calls.`),
    ], table(rows, columns, sort)));
}
