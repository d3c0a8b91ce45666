/* The table of functions. */

import { div, element, span } from "../core/dom.js";
import { count, duration } from "../core/format.js";
import { loadProfile } from "../core/query.js";
import { functionSums } from "../model/functions.js";
import { matcher } from "../model/search.js";
import { table } from "../parts/table.js";
import { functionLink, moduleName, notice, segments } from "../parts/widgets.js";
import { emptiness } from "./empty.js";
import { capital } from "./flame_text.js";
import { Measure } from "./measure.js";

/** @typedef {import("../core/query.js").Context} Context */
/** @typedef {import("../model/functions.js").Row} Row */

/** @param {Context} context */
export function measureControls({ state, type }) {
  return segments(state, "show",
    { time: "Time", ...type.counts && { count: capital(type.counts) }, percent: "Percent" });
}

/** @param {Context} context */
export async function showFunctions(context) {
  const profile = await loadProfile(context);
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
    div("column",
      div("summary", element("strong", { id: "total" }, duration(profile.total)),
        span("faint", `in ${count(rows.length)} ${search ? "matching " : ""}functions. ` +
          "Self is a function's own time; total includes what it calls.")),
      element("div", { class: "scroller boxed", "data-key": "functions" },
        table(rows, columns, sort))));
}
