/* A function's weight by line, beside the source text if a --source-dir holds it. */

import { load } from "../core/api.js";
import { whenSized } from "../core/canvas.js";
import { div, element, span } from "../core/dom.js";
import { table } from "../parts/table.js";
import { card } from "../parts/widgets.js";

/** @typedef {import("../model/functions.js").Sums} Sums */
/** @typedef {{path?: string, text?: string, is_name_only?: boolean, problem?: string}} Source */

const CONTEXT_LINES = 6;
const KEYWORDS = ["break", "case", "class", "const", "continue", "def", "defer", "do", "else",
  "enum", "fn", "for", "func", "function", "goto", "if", "let", "return", "static", "struct",
  "switch", "while"];
const TOKENS = new RegExp([
  /(?<comment>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\s|\/|$).*|(?:^|\s)#\s.*)/,
  /(?<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')/,
  new RegExp(`\\b(?<keyword>${KEYWORDS.join("|")})\\b`),
].map(({ source }) => source).join("|"), "g");
const LONGEST_LINE = 400;

/**
 * Tells comments, strings and keywords apart, well enough for most languages.
 * @param {string} line
 */
function highlighted(line) {
  const text = line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
  const code = element("code");
  let at = 0;
  for (const { 0: token, index = 0, groups = {} } of text.matchAll(TOKENS)) {
    code.append(text.slice(at, index),
      span(Object.keys(groups).find((name) => groups[name]) ?? "", token));
    at = index + token.length;
  }
  code.append(text.slice(at));
  return code;
}

/**
 * The lines with weight and those around them. A 0 stands for lines left out.
 * @param {number[]} weighted
 * @param {number} lineCount
 */
function excerpt(weighted, lineCount) {
  /** @type {number[]} */
  const numbers = [];
  for (const line of weighted) {
    const last = numbers.at(-1) ?? 0;
    const first = Math.max(line - CONTEXT_LINES, last + 1);
    if (last && first > last + 1) numbers.push(0);
    for (let n = first; n <= Math.min(line + CONTEXT_LINES, lineCount); n++) numbers.push(n);
  }
  return numbers;
}

/**
 * @param {string} file as the program's debug information has it
 * @param {Map<number, Sums>} lines
 * @param {import("./measure.js").Measure} measure
 * @param {number} place among the page's cards
 */
export async function sourceCard(file, lines, measure, place) {
  /** @type {Source} */
  const source = await load(`source ${place}`, "api/v1/source", [["file", file]]);
  const weighted = [...lines.keys()].sort((a, b) => a - b);
  const all = source.text?.split(/\r?\n/);
  const text = all && all.length >= weighted[weighted.length - 1] ? all : null;
  const problem = source.problem ?? (!text ?
    `${source.path} is shorter than the program's line numbers, so it is another version.` :
    source.is_name_only && `Only this file's name matches ${file}, so it may be another.`);
  const numbers = text ? excerpt(weighted, text.length) : weighted;
  const hottest = Math.max(...[...lines.values()].map(({ total }) => total.weight));

  /** @param {string} title @param {keyof Sums} part */
  const columns = (title, part) => measure.columns(title, (/** @type {Sums} */ sums) => sums[part])
    .map(({ title: heading, classes, cell }) => ({
      title: heading, classes,
      cell: (/** @type {number} */ n) => lines.has(n) && cell(/** @type {Sums} */ (lines.get(n))),
    }));
  const listing = table(numbers, [
    ...columns("Self", "self"), ...columns("Total", "total"),
    { title: "Line", classes: "line", cell: (n) => element("span", {
      class: lines.has(n) && "hot", "--heat": (lines.get(n)?.total.weight ?? 0) / hottest || 0,
    }, n ? String(n) : "⋮") },
    { title: "", classes: "code", cell: (n) => text && n > 0 && highlighted(text[n - 1]) },
  ], "", Infinity);
  const scroller = element("div", { class: "scroller listing", "data-key": file }, listing);
  const hotRow = listing.tBodies[0].rows[
    numbers.findIndex((n) => lines.get(n)?.total.weight === hottest)];
  whenSized(scroller, () => {
    scroller.scrollTop ||= hotRow.offsetTop - scroller.clientHeight / 2;
  });

  return card("Source", text ? source.path : file, problem && div("remark", problem), scroller);
}
