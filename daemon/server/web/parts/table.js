/* A table whose order is in the URL, and which shows a long list a page at a time. */

import { element } from "../core/dom.js";
import { count } from "../core/format.js";
import { link } from "./widgets.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => import("../core/dom.js").Child} cell
 * @property {string} [classes]
 * @property {string} [key] its name in the URL
 * @property {(row: Row) => number | string} [order]
 */

/** @template Row @param {Row[]} rows @param {Column<Row>[]} columns @param {string} sort */
function sorted(rows, columns, sort) {
  const order = columns.find(({ key }) => key === sort.replace(/^-/, ""))?.order;
  const sign = sort.startsWith("-") ? -1 : 1;
  if (!order) return rows;
  return rows.map((row) => ({ row, value: order(row) }))
    .sort((a, b) => (a.value > b.value ? sign : a.value < b.value ? -sign : 0))
    .map(({ row }) => row);
}

/** @template Row @param {Column<Row>} column @param {string} sort */
function heading({ title, key, classes = "" }, sort) {
  if (!key) return element("th", { class: classes }, title);
  const [first, second] = classes.includes("number") ? [`-${key}`, key] : [key, `-${key}`];
  const direction = sort === key ? "ascending" : sort === `-${key}` ? "descending" : undefined;
  return element("th", { class: classes, "aria-sort": direction },
    link({ sort: sort === first ? second : first }, { "data-key": `sort=${key}` }, title));
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {string} sort a column's key, after a minus if it descends
 * @param {number} pageRows
 */
export function table(rows, columns, sort = "", pageRows = 200) {
  const all = sorted(rows, columns, sort);
  const body = element("tbody");
  const more = element("button", { click: addPage });
  const foot = element("tfoot", {},
    element("tr", {}, element("td", { colspan: columns.length }, more)));

  function addPage() {
    const shown = body.childElementCount;
    body.append(...all.slice(shown, shown + pageRows).map((row) => element("tr", {},
      columns.map(({ cell, classes }) => element("td", { class: classes }, cell(row))))));
    const left = all.length - body.childElementCount;
    more.textContent = `Show more (${count(left)} left)`;
    foot.hidden = !left;
  }

  addPage();
  return element("table", { class: "grid" },
    element("thead", {}, element("tr", {}, columns.map((column) => heading(column, sort)))),
    body, foot);
}
