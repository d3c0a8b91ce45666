/* How far the profile can be trusted, what dwell costs, and what to do about either. */

import { load } from "../core/api.js";
import { div, element, span } from "../core/dom.js";
import { bytes, count, duration, percent } from "../core/format.js";
import { loadProfile } from "../core/query.js";
import { parseMetrics } from "../model/metrics.js";
import { HARMLESS, weighHoles } from "../model/holes.js";
import { table } from "../parts/table.js";
import { card, figure, link, meter } from "../parts/widgets.js";

/** @typedef {import("../model/metrics.js").Metrics} Metrics */
/** @typedef {import("../core/dom.js").Child} Child */

/** These comments read better as a table. */
const UNNAMED_FILE =
  /^([\d.]+)% of the \w+ ha(?:s|ve) frames without symbols in (.*?)(?: \(build ID (\w+)\))?\.$/;

/** @type {Record<string, string>} */
const WALK_ADVICE = {
  too_deep: "The stack is deeper than the limit, as in recursion. Its leaf end is kept.",
  no_rule: "Code without unwind data. Build it with -fasynchronous-unwind-tables.",
  unsupported: "An unwind rule that cannot be followed, or 32-bit code. Frame pointers help.",
  unreadable: "Stack memory was swapped out or unmapped. See whether the machine is swapping.",
  no_mapping: "A return address outside all code, as in a runtime that keeps its own stacks.",
  not_loaded: "An unwind table came too late. If this keeps rising, raise --max-memory.",
};

/**
 * Sets the flags in a sentence as code.
 * @param {Child} text
 * @returns {Child[]}
 */
function withFlags(text) {
  return typeof text !== "string" ? [text] : text.split(/(?<=[\s(]|^)(--?[a-zA-Z][\w:+=-]*)/)
    .map((part, i) => (i % 2 ? element("code", {}, part) : part));
}

/** @param {Child[]} sentences */
const advise = (...sentences) => element("p", {}, sentences.flatMap(withFlags));

/** @param {string} title @param {string} value @param {boolean} isFine @param {Child[]} advice */
function check(title, value, isFine, ...advice) {
  return element("section", { class: `card check ${isFine ? "fine" : "poor"}` },
    figure(title, value, isFine ? "Fine" : "Needs a look"), advise(...advice));
}

/** @param {import("../model/profile.js").Profile} profile */
function profileChecks(profile) {
  const { lost, truncated, unnamed } = weighHoles(profile);
  /** @param {string} title @param {number} ns @param {Child[]} advice */
  const hole = (title, ns, ...advice) => check(title, percent(ns, profile.total),
    ns <= HARMLESS * profile.total, ...advice);
  /** @param {string} search */
  const find = (search) => link({ view: "flame", search, zoom: "" }, { class: "plain" }, "Show");

  return [
    div("checks",
      hole("Lost weight", lost, "Weight without a stack. If there is any, the notes below give " +
        "each cause. ", lost > 0 && find("[lost]")),
      hole("Truncated walks", truncated, "Stacks that lack their root end. If there are any, the " +
        "table below has each cause and its cure. ", truncated > 0 && find("[truncated]")),
      hole("Without symbols", unnamed, "Install the file's debug package, " +
        "start dwell with DEBUGINFOD_URLS set, or do not strip the file.")),
    card("Notes and advice", null, element("ul", { id: "comments" },
      profile.comments.filter((comment) => !UNNAMED_FILE.test(comment))
        .map((comment) => element("li",
          { class: parseFloat(comment) > 100 * HARMLESS && "weighty" }, withFlags(comment))))),
  ];
}

/** @param {string[]} comments */
function unnamedFiles(comments) {
  const files = comments.flatMap((comment) => {
    const [, share, path, buildId] = UNNAMED_FILE.exec(comment) ?? [];
    return path ? [{ share, path, buildId }] : [];
  });
  return files.length > 0 && card("Files without symbols", "in this profile", table(files, [
    { title: "Weight", classes: "number", cell: ({ share }) => meter(`${share}%`, +share / 100) },
    { title: "File", classes: "wraps", cell: ({ path }) => path },
    { title: "Build ID", classes: "faint", cell: ({ buildId }) => buildId },
  ]));
}

/** @param {Metrics} metrics @param {number} uptimeNs */
function daemonChecks(metrics, uptimeNs) {
  /** @param {string} name @param {(value: number) => string} print */
  const parts = (name, print) => `${metrics.series(name)
    .map(([part, value]) => `${part} ${print(value)}`).join(", ")}. `;
  const cpuNs = metrics.total("cpu_seconds_total") * 1e9;
  const dropped = metrics.total("dropped_records_total");
  const isHealthy = metrics.total("healthy") > 0;
  const walks = metrics.total("walks_total");
  const early = metrics.series("walks_total").filter(([end, n]) => n && end in WALK_ADVICE)
    .sort(([, a], [, b]) => b - a);

  return [
    div("checks",
      check("Collection", isHealthy ? "Running" : "Stalled",
        isHealthy && dropped <= HARMLESS * walks,
        `${count(metrics.total("processes"))} processes followed, ${count(dropped)} records ` +
        "dropped. A higher --max-memory makes the rings larger. ",
        !isHealthy && element("a", { class: "plain", href: "healthz" }, "Why it has stalled")),
      div("card check", figure("CPU", percent(cpuNs, uptimeNs), "of one CPU"),
        advise("By part: ", parts("cpu_seconds_total", (s) => duration(s * 1e9)),
          "A lower --frequency or --offcpu-budget costs less.")),
      div("card check", figure("Memory", bytes(metrics.total("memory_bytes")), "now"),
        advise("By part: ", parts("memory_bytes", bytes), "--max-memory bounds it."))),
    early.length > 0 && card("Walks that ended early", `of ${count(walks)}`, table(early, [
      { title: "Walks", classes: "number", cell: ([, n]) => meter(count(n), n / walks) },
      { title: "End", classes: "module", cell: ([end]) => end },
      { title: "What to do", classes: "wraps", cell: ([end]) => advise(WALK_ADVICE[end]) },
    ])),
  ];
}

/** @param {import("../core/query.js").Context} context */
export async function showStatus(context) {
  const { version, uptime_ns: uptimeNs } = context.about;
  const [profile, metrics] = await Promise.all([loadProfile(context),
    load("metrics", "metrics", [], async (response) => parseMetrics(await response.text()))]);
  return element("div", { class: "scroller status", "data-key": "status" },
    element("h2", {}, "This profile"), profileChecks(profile),
    element("h2", {}, `dwell ${version}`,
      span("faint", `since it started ${duration(uptimeNs)} ago`),
      element("a", { class: "plain", href: "metrics" }, "All metrics")),
    daemonChecks(metrics, uptimeNs), unnamedFiles(profile.comments));
}
