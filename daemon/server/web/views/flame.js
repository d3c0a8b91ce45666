/* The flame graph, root at the top. Its canvas is only as tall as the window, and is painted again
 * as the graph scrolls beneath it. */

import { pointIn, whenSized } from "../core/canvas.js";
import { div, element, fill } from "../core/dom.js";
import { loadProfile } from "../core/query.js";
import { go } from "../core/state.js";
import { hideTooltip } from "../core/tooltip.js";
import { isCode } from "../model/profile.js";
import { findMatches } from "../model/search.js";
import { treeOf } from "../model/tree.js";
import { functionPage, link, segments } from "../parts/widgets.js";
import { emptiness } from "./empty.js";
import { ROW_HEIGHT, boxAt, boxBeside, layOut } from "./flame_layout.js";
import { paintFlame } from "./flame_paint.js";
import { caveat, describe, legend, summary } from "./flame_text.js";

/** @typedef {import("../core/query.js").Context} Context */
/** @typedef {import("./flame_layout.js").Box} Box */

/** @type {Context} */
let context;
/** @type {import("./flame_paint.js").Scene} */
let scene;
/** @type {Box | undefined} the frame under the pointer, or that the arrow keys have reached */
let cursor;
/** @type {import("../model/tree.js").TreeNode | null} a zoom that the URL has yet to follow */
let paintedAhead = null;

const canvas = element("canvas", {
  /** @param {MouseEvent} event */
  pointermove: (event) => point(boxUnder(event), event),
  pointerleave: () => point(undefined),
  /** @param {MouseEvent} event */
  click: (event) => (event.ctrlKey || event.metaKey ? open : zoom)(boxUnder(event)),
});
const outline = div("outline");
const sheet = div("sheet", canvas, outline);
/** @type {HTMLElement} */
const scroller = element("div", {
  class: "scroller", id: "flame", tabindex: 0, role: "application",
  "aria-label": "Flame graph. Arrow keys move among frames, and Enter zooms.",
  "aria-describedby": "tooltip",
  keydown: onKey, blur: () => point(undefined),
  scroll: () => paintFlame(canvas, scene, scroller.scrollTop),
}, sheet);
const head = div("summary");
const foot = div("foot");
const view = div("flame", head, scroller, foot);

/** @param {MouseEvent} event */
function boxUnder(event) {
  const { x, y } = pointIn(event, sheet);
  return boxAt(scene.rows, x, y);
}

/** @param {Box} box */
const topOf = ({ node, parent }) => (node?.depth ?? parent.depth + 1) * ROW_HEIGHT;

/** @param {Box | undefined} box @param {{clientX: number, clientY: number}} [at] */
function point(box, at) {
  cursor = box;
  outline.hidden = !box;
  canvas.style.cursor = box ? "pointer" : "";
  if (!box) {
    hideTooltip();
    return;
  }
  Object.assign(outline.style,
    { left: `${box.x}px`, top: `${topOf(box)}px`, width: `${box.width}px` });
  if (!at) outline.scrollIntoView({ block: "nearest" });
  const { left, bottom } = outline.getBoundingClientRect();
  describe(at ?? { clientX: left, clientY: bottom - 8 }, context, scene, box.node);
}

/**
 * Paints first and changes the URL afterwards, since that takes a browser longer than the painting.
 * @param {Box | undefined} box
 */
function zoom(box) {
  if (!box) return;
  paintedAhead = scene.focus = box.node ?? box.parent;
  const path = scene.tree.pathOf(scene.focus);
  hideTooltip();
  fill(head, summary(scene));
  draw();
  reveal();
  requestAnimationFrame(() => setTimeout(() => go({ zoom: path })));
}

/** @param {Box | undefined} box */
function open(box) {
  const func = box?.node && scene.tree.profile.functions[box.node.func];
  if (func && isCode(func)) go(functionPage(func));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter") zoom(cursor);
  else if (event.key === "f") open(cursor);
  else if (!event.key.startsWith("Arrow")) return;
  else point(boxBeside(scene.rows, cursor?.node ?? scene.focus, event.key) ?? cursor);
  event.preventDefault();
}

function draw() {
  scene.rows = layOut(scene.tree, scene.focus, scroller.clientWidth);
  sheet.style.height = `${scene.rows.length * ROW_HEIGHT}px`;
  canvas.style.height = `${Math.min(scroller.clientHeight, scene.rows.length * ROW_HEIGHT)}px`;
  paintFlame(canvas, scene, scroller.scrollTop);
  cursor = undefined;
  outline.hidden = true;
}

/** Scrolls to a zoomed frame whose ancestors would fill the window. */
function reveal() {
  const top = scene.focus.depth * ROW_HEIGHT;
  if (top < scroller.scrollTop || top > scroller.scrollTop + scroller.clientHeight / 2) {
    scroller.scrollTop = top - 3 * ROW_HEIGHT;
  }
}

whenSized(scroller, () => {
  draw();
  reveal();
});

/** @param {Context} wanted */
export async function showFlame(wanted) {
  const profile = await loadProfile(wanted);
  const empty = emptiness(wanted, profile);
  if (empty) return empty;

  const { state } = wanted;
  const hasMoved = state.zoom !== context?.state.zoom;
  const tree = treeOf(profile, Boolean(state.invert));
  const known = scene?.tree === tree && scene.matches?.search === state.search && scene.matches;
  const matches = state.search ? known || findMatches(profile, state.search) : null;
  const focus = tree.find(state.zoom);
  const isPainted = hasMoved && focus === paintedAhead && matches === scene.matches;
  context = wanted;
  paintedAhead = null;
  if (isPainted) return view;
  scene = { tree, focus, matches, rows: [] };
  fill(head, summary(scene));
  fill(foot, legend(profile), caveat(profile));
  if (view.isConnected) draw();
  if (hasMoved) reveal();
  return view;
}

/** @param {Context} context */
export function flameControls({ state, type }) {
  const { invert } = state;
  const widths = type.is_counted && type.counts ?
    [segments(state, "show", { time: "By time", count: "By count" })] : [];
  return [...widths, link({ invert: invert ? "" : "1", zoom: "" }, {
    class: "button", "aria-current": Boolean(invert), "data-key": "invert",
    title: "Start from where the time is spent, and show the callers below",
  }, "Invert")];
}
