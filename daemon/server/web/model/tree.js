/* The call tree of a profile, built only as far as somebody looks.
 *
 * A node is a slice of one list of all stacks. Finding its children sorts that slice by the next
 * frame, so a view costs what it shows, and the inverted tree is the same with stacks read from
 * their other end. Stacks that start alike arrive side by side, and are handled as one run. */

import { BLOCKED, RUNNABLE, RUNNING, codeEnd, oncePerProfile } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */

/**
 * @typedef {object} TreeNode
 * @property {number} func -1 for the root
 * @property {number} depth
 * @property {number} begin its slice of the tree's order
 * @property {number} end
 * @property {number} weight
 * @property {number} runnable parts of the weight
 * @property {number} blocked
 * @property {number} waiting those two together
 * @property {number} base
 * @property {number} baseWaiting
 * @property {number} count
 * @property {TreeNode | null} parent
 * @property {TreeNode[] | null} children
 */

/**
 * In a difference, what has vanished still takes room.
 * @param {TreeNode} node
 */
export const extent = (node) => node.weight + node.base;

/** @param {string} text */
export function hash(text) {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x1000193);
  return value >>> 0;
}

/**
 * From below the root down to a node.
 * @param {TreeNode} node
 */
export function lineage(node) {
  const nodes = [];
  for (let at = node; at.parent; at = at.parent) nodes.push(at);
  return nodes.reverse();
}

/** @param {number} func @param {TreeNode | null} parent @returns {TreeNode} */
function newNode(func, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return {
    func, depth, begin: 0, end: 0, weight: 0, runnable: 0, blocked: 0, waiting: 0, base: 0,
    baseWaiting: 0, count: 0, parent, children: null,
  };
}

export class Tree {
  /** @param {Profile} profile @param {boolean} isInverted */
  constructor(profile, isInverted) {
    this.profile = profile;
    this.isInverted = isInverted;
    this.order = new Int32Array(profile.size).map((_, i) => i);
    this.sorted = new Int32Array(profile.size);
    this.runEnds = new Int32Array(profile.size);
    this.runFunctions = new Int32Array(profile.size);
    /** @type {(TreeNode | null)[]} */
    this.childOf = new Array(profile.functions.length).fill(null);
    this.root = newNode(-1, null);
    this.add(this.root, 0, profile.size);
  }

  /**
   * Cuts a node's slice into runs of stacks that go on alike. Returns how many.
   * @param {TreeNode} node
   */
  findRuns({ begin, end, depth }) {
    const { starts, shares, functionAt } = this.profile;
    const { order, runEnds, runFunctions, isInverted } = this;
    let runs = 0;
    for (let i = begin; i < end;) {
      let stack = order[i++];
      const first = starts[stack];
      const last = starts[stack + 1] - 1;
      const at = isInverted ? last - depth : first + depth;
      const func = first + depth > last ? -1 : functionAt[at];
      while (!isInverted && i < end && order[i] === ++stack && shares[stack] > depth) i++;
      if (!runs || runFunctions[runs - 1] !== func) runFunctions[runs++] = func;
      runEnds[runs - 1] = i;
    }
    return runs;
  }

  /**
   * Adds the stacks of a slice to a node's figures.
   * @param {TreeNode} node
   * @param {number} begin
   * @param {number} end
   */
  add(node, begin, end) {
    const { order, profile: { states, weights, counts, baseWeights } } = this;
    let { weight, count, runnable, blocked, base, baseWaiting } = node;
    for (let i = begin; i < end; i++) {
      const stack = order[i];
      weight += weights[stack];
      count += counts[stack];
      if (states[stack] === RUNNABLE) runnable += weights[stack];
      if (states[stack] === BLOCKED) blocked += weights[stack];
      if (baseWeights) base += baseWeights[stack];
      if (baseWeights && states[stack] !== RUNNING) baseWaiting += baseWeights[stack];
    }
    node.end += end - begin;
    node.weight = weight;
    node.count = count;
    node.runnable = runnable;
    node.blocked = blocked;
    node.waiting = runnable + blocked;
    node.base = base;
    node.baseWaiting = baseWaiting;
  }

  /**
   * Heaviest first.
   * @param {TreeNode} node
   */
  children(node) {
    if (node.children) return node.children;
    const { order, sorted, runEnds, runFunctions, childOf } = this;
    const { begin, end } = node;
    const runs = this.findRuns(node);
    /** @type {TreeNode[]} */
    const children = [];

    if (runs === 1 && runFunctions[0] >= 0) {
      return node.children = [
        { ...node, func: runFunctions[0], depth: node.depth + 1, parent: node }];
    }
    for (let run = 0, from = begin; run < runs; from = runEnds[run++]) {
      const func = runFunctions[run];
      if (func < 0) continue;
      let child = childOf[func];
      if (!child) children.push(child = childOf[func] = newNode(func, node));
      this.add(child, from, runEnds[run]);
    }
    children.sort((a, b) => extent(b) - extent(a));

    let rest = begin;
    for (const child of children) {
      child.begin = rest;
      rest += child.end;
      child.end = child.begin;
    }
    for (let run = 0, i = begin; run < runs; run++) {
      const child = runFunctions[run] < 0 ? null : childOf[runFunctions[run]];
      let to = child ? child.end : rest;
      while (i < runEnds[run]) sorted[to++] = order[i++];
      if (child) child.end = to;
      else rest = to;
    }
    order.set(sorted.subarray(begin, end), begin);
    for (const child of children) childOf[child.func] = null;
    return node.children = children;
  }

  /**
   * The weight of a node's stacks that pass a test.
   * @param {TreeNode} node
   * @param {(stack: number) => unknown} passes
   */
  weigh(node, passes) {
    let weight = 0;
    for (let i = node.begin; i < node.end; i++) {
      if (passes(this.order[i])) weight += this.profile.weights[this.order[i]];
    }
    return weight;
  }

  /**
   * The weight of the stacks whose code ends in a node of a tree that is not inverted.
   * @param {TreeNode} node
   */
  self(node) {
    return this.weigh(node,
      (stack) => codeEnd(this.profile, stack) - this.profile.starts[stack] === node.depth);
  }

  /** @param {TreeNode} node */
  step(node) {
    const { name, kind } = this.profile.functions[node.func];
    return hash(kind + name).toString(36);
  }

  /**
   * A node's place as short text, which also finds it in another profile.
   * @param {TreeNode} node
   */
  pathOf(node) {
    return lineage(node).map((at) => this.step(at)).join(".");
  }

  /**
   * Follows a path for as long as it exists.
   * @param {string} path
   */
  find(path) {
    let node = this.root;
    for (const step of path.split(".").filter(Boolean)) {
      const child = this.children(node).find((at) => this.step(at) === step);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

const topDown = oncePerProfile((profile) => new Tree(profile, false));
const bottomUp = oncePerProfile((profile) => new Tree(profile, true));

/** @param {Profile} profile @param {boolean} isInverted */
export const treeOf = (profile, isInverted) => (isInverted ? bottomUp : topDown)(profile);
