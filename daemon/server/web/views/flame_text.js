/* The words around a flame graph: the tooltip, the line above it and the legend below. */

import { div, element, span } from "../core/dom.js";
import { baseName, capital, count, duration, percent, signed } from "../core/format.js";
import { showTooltip, swatch } from "../core/tooltip.js";
import { HARMLESS, weighHoles } from "../model/holes.js";
import { isNoise, noiseMark } from "../model/noise.js";
import { isCode, sum } from "../model/profile.js";
import { KIND_NAMES, functionPage, link } from "../parts/widgets.js";

/** @typedef {import("./flame_paint.js").Scene} Scene */
/** @typedef {import("../core/query.js").Context} Context */

/**
 * @param {{clientX: number, clientY: number}} point
 * @param {Context} context
 * @param {Scene} scene
 * @param {import("../model/tree.js").TreeNode | null} node
 */
export function describe(point, { type }, { tree, focus }, node) {
  if (!node) {
    showTooltip(point, "Frames too narrow to draw", null, [], "Click to zoom to their parent.");
    return;
  }
  const { functions, total, baseWeights, print, probed } = tree.profile;
  const func = functions[node.func];
  /** @param {import("../core/dom.js").Child} name @param {number} ns */
  const row = (name, ns) => [name, print(ns), percent(ns, total)];
  const rows = [row("Total", node.weight)];

  if (func && isCode(func) && !tree.isInverted) rows.push(row("Self", tree.self(node)));
  if (type.states.length > 1) {
    const { weight, runnable, blocked } = node;
    rows.push(...Object.entries({ running: weight - runnable - blocked, runnable, blocked })
      .filter(([, ns]) => ns > 0).map(([state, ns]) => row(swatch(state, capital(state)), ns)));
  }
  if (node.depth > focus.depth && focus.parent) {
    rows.push(["Of the zoom", "", percent(node.weight, focus.weight)]);
  }
  if (probed) {
    const nested = tree.isInverted ? 0 : sum(tree.children(node).map((child) => child.count));
    if (node.count > nested) rows.push(["Calls", count(node.count - nested), ""]);
  } else if (type.counts) {
    rows.push([capital(type.counts), count(node.count), ""]);
  }
  if (baseWeights) {
    const change = node.weight - node.base;
    rows.push(["Base", print(node.base), ""], ["Change", signed(change, print),
      node.base ? signed(change, (ns) => percent(ns, node.base)) : "new"]);
    if (isNoise(tree.profile, node)) rows.push(["~ Sampling noise", "", ""]);
  }
  showTooltip(point, func?.name ?? "all",
    func && swatch(func.kind, [KIND_NAMES[func.kind], baseName(func.module ?? "")]
      .filter(Boolean).join(" · ")),
    rows, func && isCode(func) ? "Click to zoom. Ctrl-click for callers and source." : "");
}

/** @param {Scene} scene */
export function summary({ tree, focus, matches }) {
  const { functions, total, baseWeights, durationNs, print, noun, probed } = tree.profile;
  const func = functions[focus.func];
  const matched = matches && tree.weigh(focus, (stack) => matches.stacks[stack]);
  const whole = noun !== "time" ? noun : probed ? "in probed functions" : "of thread time";
  const mark = noiseMark(tree.profile, focus);
  const direction = focus.weight > focus.base ? "more" : "less";
  return [
    func && element("strong", { class: "focus", title: func.name }, func.name),
    element("strong", { id: "total" }, print(focus.weight)),
    span("faint", func ? `${percent(focus.weight, total)} of ${print(total)}` :
      `${whole} in ${duration(durationNs)}`),
    baseWeights && span(mark ? "faint" : direction,
      `${mark}${signed(focus.weight - focus.base, duration)} against the base`),
    func && isCode(func) && link(functionPage(func), { class: "plain" }, "Callers and source"),
    func && link({ zoom: "" }, { class: "plain" }, "Reset zoom"),
    span("spacer"),
    matched !== null && element("span", { id: "matched", role: "status" }, swatch("match",
      matched ? `${percent(matched, focus.weight)} matched (${print(matched)})` : "No match")),
  ];
}

/**
 * Leads to the status view, with the worst of what it has to say.
 * @param {import("../model/profile.js").Profile} profile
 */
export function caveat(profile) {
  const { lost, truncated, unnamed, anonymous } = weighHoles(profile);
  const has = profile.noun === "time" ? "has" : "have";
  const [words, ns] = Object.entries({
    [profile.noun === "time" ? "lost its stack" : "lost their stacks"]: lost,
    "truncated stacks": truncated,
    "generated code without names": anonymous,
    "frames without symbols": unnamed,
  }).find(([, weight]) => weight > HARMLESS * profile.total) ?? [];
  return span("controls",
    ns !== undefined &&
      span("faint", `${percent(ns, profile.total)} of the ${profile.noun} ${has} ${words}`),
    link({ view: "status" }, { class: "plain" }, `Notes (${profile.comments.length})`));
}

/** @param {import("../model/profile.js").Profile} profile */
export function legend({ functions, baseWeights, noise }) {
  if (baseWeights) {
    return div("swatches", swatch("frame-less", "Less than in the base"),
      swatch("frame-more", "More"), noise && swatch("frame-plain", "Within sampling noise (~)"),
      span("faint", "A frame is as wide as both ranges together."));
  }
  const kinds = new Set(functions.map(({ kind }) => String(kind)));
  return div("swatches", Object.entries(KIND_NAMES)
    .map(([kind, name]) => kinds.has(kind) && swatch(`frame-${kind}`, name)),
  (kinds.has("blocked") || kinds.has("runnable")) && span("faint", "Underlined: the part waited"));
}
