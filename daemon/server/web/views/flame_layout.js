/* Where the frames of a flame graph lie. */

import { extent, lineage } from "../model/tree.js";

/** @typedef {import("../model/tree.js").TreeNode} TreeNode */
/**
 * A box without a node stands for siblings that are each too narrow to draw.
 * @typedef {{node: TreeNode | null, parent: TreeNode, x: number, width: number}} Box
 */

export const ROW_HEIGHT = 20;
const NARROWEST = 2;

/**
 * Returns the boxes of each row, from the left. The focus and its ancestors fill the width.
 * @param {import("../model/tree.js").Tree} tree
 * @param {TreeNode} focus
 * @param {number} width
 */
export function layOut(tree, focus, width) {
  const scale = width / extent(focus);
  /** @type {Box[][]} */
  const rows = [tree.root, ...lineage(focus)]
    .map((node) => [{ node, parent: node.parent ?? node, x: 0, width }]);

  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const { node: parent, x: left } of rows[rows.length - 1]) {
      if (!parent) continue;
      let x = left;
      let narrow = 0;
      for (const node of tree.children(parent)) {
        const size = extent(node) * scale;
        if (size >= NARROWEST) {
          row.push({ node, parent, x, width: size });
          x += size;
        } else {
          narrow += size;
        }
      }
      if (narrow >= 1) row.push({ node: null, parent, x, width: narrow });
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

/** @param {Box[][]} rows @param {number} x @param {number} y */
export function boxAt(rows, x, y) {
  return rows[Math.floor(y / ROW_HEIGHT)]?.find((box) => x >= box.x && x < box.x + box.width);
}

/**
 * The box that an arrow key leads to, if any.
 * @param {Box[][]} rows
 * @param {TreeNode} from
 * @param {string} key
 */
export function boxBeside(rows, from, key) {
  /** @param {number} depth */
  const row = (depth) => rows[depth]?.filter(({ node }) => node) ?? [];
  const index = row(from.depth).findIndex(({ node }) => node === from);
  return {
    ArrowLeft: row(from.depth)[index - 1],
    ArrowRight: row(from.depth)[index + 1],
    ArrowUp: row(from.depth - 1).find(({ node }) => node === from.parent),
    ArrowDown: row(from.depth + 1).find(({ parent }) => parent === from),
  }[key];
}
