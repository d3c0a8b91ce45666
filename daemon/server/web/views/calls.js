/* The table of the functions whose calls were counted, called or not. */

import { element, span } from "../core/dom.js";
import { count, duration } from "../core/format.js";
import { sum } from "../model/profile.js";
import { functionLink, meter } from "../parts/widgets.js";

/** @typedef {import("../model/profile.js").Probed} Probed */
/** @typedef {import("../parts/table.js").Column<Probed>} Column */

/** @param {Probed} row */
function remark({ untimed, calls, returned }) {
  if (untimed) return `No times: ${untimed}`;
  if (!calls) return "Not called";
  return calls > returned ? `${count(calls - returned)} did not return` : "";
}

/** @param {Probed} row */
function nameCell(row) {
  const { name, calls } = row;
  return span("called", calls ? functionLink({ name, kind: "native" }) :
    element("span", { class: "function faint", "--colour": "var(--gap)" }, name),
  remark(row) && span("faint", remark(row)));
}

/**
 * @param {string} title
 * @param {(row: Probed) => number | null} pick null where there is no such figure
 * @param {(value: number) => string} print
 * @param {number} [whole] what fills the bar, if it has one
 * @returns {Column}
 */
function figures(title, pick, print, whole) {
  return {
    title, key: title.toLowerCase(), classes: whole === undefined ? "number bare" : "number",
    order: (row) => pick(row) ?? -1,
    cell(row) {
      const value = pick(row);
      return value !== null &&
        (whole === undefined ? print(value) : meter(print(value), value / whole));
    },
  };
}

/** @param {Probed[]} rows @returns {Column[]} */
export function callColumns(rows) {
  const wholeNs = sum(rows.map((row) => row.self_ns));
  const times = [
    figures("Total", (row) => (row.untimed ? null : row.total_ns), duration, wholeNs),
    figures("Self", (row) => (row.untimed ? null : row.self_ns), duration, wholeNs),
    figures("Mean", (row) => (row.returned ? row.total_ns / row.returned : null), duration),
    figures("Maximum", (row) => (row.returned ? row.max_ns : null), duration),
  ];
  return [
    figures("Calls", (row) => row.calls, count, sum(rows.map((row) => row.calls))),
    ...rows.some(({ untimed }) => !untimed) ? times : [],
    { title: "Function", key: "name", classes: "wraps", order: ({ name }) => name, cell: nameCell },
  ];
}
