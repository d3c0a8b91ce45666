/* Painting the rows of a flame graph that are in sight. */

import { freshPen } from "../core/canvas.js";
import { colour } from "../core/theme.js";
import { isNoise } from "../model/noise.js";
import { hash } from "../model/tree.js";
import { ROW_HEIGHT } from "./flame_layout.js";

/** @typedef {import("../model/tree.js").TreeNode} TreeNode */

/**
 * @typedef {object} Scene
 * @property {import("../model/tree.js").Tree} tree
 * @property {TreeNode} focus
 * @property {import("./flame_layout.js").Box[][]} rows
 * @property {import("../model/search.js").Matches | null} matches
 */

const PADDING = 5;
const SHADES = 5;
const CHANGE_STEPS = 8;

/** @type {Map<string, string>} */
const mixtures = new Map();

/** @param {string} from @param {string} to @param {number} share of the second */
function mix(from, to, share) {
  const key = from + to + share;
  if (!mixtures.has(key)) {
    const [a, b] = [from, to].map((text) => (text.match(/[\d.]+/g) ?? []).map(Number));
    mixtures.set(key, `rgb(${a.map((value, i) => Math.round(value + (b[i] - value) * share))})`);
  }
  return /** @type {string} */ (mixtures.get(key));
}

/**
 * A function keeps its shade wherever it is.
 * @param {Scene} scene
 * @param {TreeNode} node
 */
function fillOf({ tree: { profile }, matches }, node) {
  const func = profile.functions[node.func];
  if (matches?.functions[node.func]) return colour("match");
  if (isNoise(profile, node)) return colour("frame-plain");
  if (profile.baseWeights) {
    const change = (node.weight - node.base) / Math.max(node.weight, node.base);
    return mix(colour("frame-plain"), colour(change > 0 ? "frame-more" : "frame-less"),
      Math.round(Math.abs(change) * CHANGE_STEPS) / CHANGE_STEPS);
  }
  if (!func) return colour("frame-process");
  return mix(colour(`frame-${func.kind}`), colour(`frame-${func.kind}-2`),
    hash(func.name) % SHADES / (SHADES - 1));
}

/** @param {import("../core/canvas.js").Pen} pen @param {string} text @param {number} room */
function fitted(pen, text, room) {
  // No letter is narrower than 3 pixels, and a C++ name can have thousands.
  let cut = text.slice(0, room / 3);
  let width = pen.measureText(cut).width;
  if (cut === text && width <= room) return text;
  while (cut && width > room - 9) {
    cut = cut.slice(0, Math.min(cut.length - 1, cut.length * (room - 9) / width));
    width = pen.measureText(cut).width;
  }
  return cut.length > 1 ? `${cut}…` : "";
}

/**
 * Shows how much of a frame is waiting, since its reasons may lie far below.
 * @param {import("../core/canvas.js").Pen} pen
 * @param {TreeNode} node
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
function underline(pen, node, x, y, width) {
  for (const state of /** @type {const} */ (["blocked", "runnable"])) {
    const length = width * node[state] / node.weight;
    if (length < 1) continue;
    pen.fillStyle = colour(state);
    pen.fillRect(x, y + ROW_HEIGHT - 4, length, 3);
    x += length;
  }
}

/** @param {HTMLCanvasElement} canvas @param {Scene} scene @param {number} scrollTop */
export function paintFlame(canvas, scene, scrollTop) {
  const { tree, focus, rows, matches } = scene;
  const pen = freshPen(canvas);
  const end = Math.min(rows.length, (scrollTop + canvas.clientHeight) / ROW_HEIGHT);
  /** @param {number} x */
  const snap = (x) => Math.round(x * devicePixelRatio) / devicePixelRatio;

  for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < end; depth++) {
    const y = snap(depth * ROW_HEIGHT - scrollTop);
    for (const { node, x, width } of rows[depth]) {
      const left = snap(x);
      const size = snap(x + width) - left - (width > 3 ? 1 : 0.5);
      const isMatch = node && matches?.functions[node.func];
      const isDim = !isMatch && (matches || depth < focus.depth);
      pen.globalAlpha = !node ? 0.5 : isDim ? 0.3 : 1;
      pen.fillStyle = node ? fillOf(scene, node) : colour("frame-plain");
      if (size < 12) {
        pen.fillRect(left, y, size, ROW_HEIGHT - 1);
      } else {
        pen.beginPath();
        pen.roundRect(left, y, size, ROW_HEIGHT - 1, 2.5);
        pen.fill();
      }
      if (node && !tree.profile.baseWeights) underline(pen, node, left, y, size);
      if (!node || size < 28) continue;
      const name = tree.profile.functions[node.func]?.name ?? "all";
      pen.globalAlpha = isDim ? 0.7 : 1;
      pen.fillStyle = colour(isMatch ? "on-match" : isDim ? "text" : "on-frame");
      pen.fillText(fitted(pen, name, size - 2 * PADDING), left + PADDING, y + ROW_HEIGHT / 2);
    }
  }
}
