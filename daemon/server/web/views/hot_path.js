/* The hot path: from the root, always on to the heaviest callee. */

import { div, element, span } from "../core/dom.js";
import { count, percent } from "../core/format.js";
import { loadProfile } from "../core/query.js";
import { sum } from "../model/profile.js";
import { treeOf } from "../model/tree.js";
import { table } from "../parts/table.js";
import { functionLink, link, moduleName } from "../parts/widgets.js";
import { emptiness } from "./empty.js";
import { Measure } from "./measure.js";

/** @typedef {import("../model/tree.js").TreeNode} TreeNode */

/** @param {import("../model/tree.js").Tree} tree @param {TreeNode} node */
const byWeight = (tree, node) => [...tree.children(node)].sort((a, b) => b.weight - a.weight);

/**
 * Stops where a function's own time outweighs its heaviest callee.
 * @param {import("../model/tree.js").Tree} tree
 */
function hotPath(tree) {
  const path = [];
  for (let node = tree.root; ;) {
    const children = byWeight(tree, node);
    const own = node.weight - sum(children.map(({ weight }) => weight));
    if (!children.length || children[0].weight < own) return path;
    path.push(node = children[0]);
  }
}

/** @param {import("../core/query.js").Context} context */
export async function showHotPath(context) {
  const profile = await loadProfile(context);
  const tree = treeOf(profile, false);
  const path = hotPath(tree);
  /** @param {TreeNode} node */
  const func = (node) => profile.functions[node.func];

  /**
   * What the path passes by at a step.
   * @param {TreeNode} node
   */
  function rivals(node) {
    const [, next, ...others] = byWeight(tree, node.parent ?? node).filter(({ weight }) => weight);
    return next && span("rival", span("faint", percent(next.weight, profile.total)),
      functionLink(func(next)), others.length > 0 && span("faint", `+${count(others.length)}`));
  }

  /** @type {import("../parts/table.js").Column<TreeNode>[]} */
  const columns = [
    ...new Measure(context, profile).columns("Total", (/** @type {TreeNode} */ node) => node),
    { title: "Function", classes: "step", cell: (node) => functionLink(func(node)) },
    { title: "Module", classes: "module", cell: (node) => moduleName(func(node)) },
    { title: "Next heaviest at this step", cell: rivals },
    { title: "", classes: "action", cell: (node) => link(
      { view: "flame", invert: "", zoom: tree.pathOf(node) }, { class: "plain" }, "Zoom") },
  ];

  return emptiness(context, profile) ?? div("column",
    div("summary", element("strong", {}, `${count(path.length)} steps`),
      span("faint", "from the root, each to the heaviest call, until a function's own " +
        `${profile.noun === "time" ? "time outweighs" : `${profile.noun} outweigh`} that.`)),
    element("div", { class: "scroller boxed", "data-key": "hotpath" }, table(path, columns)));
}
