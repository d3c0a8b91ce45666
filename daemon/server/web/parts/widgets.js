/* Small pieces that several views share. */

import { div, element, span } from "../core/dom.js";
import { baseName } from "../core/format.js";
import { href } from "../core/state.js";
import { isCode } from "../model/profile.js";

/** @typedef {import("../core/state.js").State} State */
/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {import("../model/profile.js").Func} Func */

/** @type {WeakMap<HTMLAnchorElement, Partial<State>>} */
const changesOf = new WeakMap();

/** What each kind of frame is called. Each has a colour of its name in theme.css. */
export const KIND_NAMES = {
  process: "Process", native: "User", kernel: "Kernel", interpreted: "Interpreted",
  generated: "Generated", blocked: "Blocked", runnable: "Runnable", gap: "Gap",
  event: "Event", mixed: "Several kinds",
};

/**
 * A link to the current view with some changes.
 * @param {Partial<State>} changes
 * @param {import("../core/dom.js").Fields} fields
 * @param {Child[]} children
 */
export function link(changes, fields, ...children) {
  const node = element("a", { href: href(changes), ...fields }, ...children);
  changesOf.set(node, changes);
  return node;
}

/** Makes the links that are on the page start from the current view. */
export function updateLinks() {
  for (const node of document.querySelectorAll("a")) {
    const changes = changesOf.get(node);
    if (changes) node.setAttribute("href", href(changes));
  }
}

/**
 * One choice among a few.
 * @param {State} state
 * @param {Exclude<keyof State, "filters">} setting
 * @param {Record<string, string>} choices the title of each value
 * @param {Partial<State>} resets
 */
export function segments(state, setting, choices, resets = {}) {
  return element("div", { class: "segments", role: "group", "aria-label": setting },
    Object.entries(choices).map(([value, title]) => link({ ...resets, [setting]: value },
      { "aria-current": state[setting] === value, "data-key": `${setting}=${value}` }, title)));
}

/**
 * What stands in place of a view.
 * @param {string} title
 * @param {Child[]} details
 */
export function notice(title, ...details) {
  return div("notice", element("h2", {}, title),
    details.map((detail) => detail && element("p", {}, detail)));
}

/** @param {Func} func @returns {Partial<State>} */
export const functionPage = ({ name }) => ({ view: "function", function: name });

/**
 * A function's name after the dot of its kind, leading to its page.
 * @param {Func} func
 * @param {Partial<State>} changes
 */
export function functionLink(func, changes = {}) {
  const fields = { class: "function", title: func.name, "--colour": `var(--${func.kind})` };
  return isCode(func) ? link({ ...functionPage(func), ...changes }, fields, func.name) :
    element("span", fields, func.name);
}

/** @param {Func} func */
export function moduleName({ module = "" }) {
  return element("span", { class: "faint", title: module }, baseName(module));
}

/**
 * A figure over a bar.
 * @param {string} text
 * @param {number} share from -1 to 1
 */
export function meter(text, share, classes = "") {
  return element("span", {
    class: `meter ${classes}`, "--share": Math.min(Math.abs(share) || 0, 1),
  }, text);
}

/** @param {string} title @param {Child} aside @param {(Child | Child[])[]} children */
export function card(title, aside, ...children) {
  return element("section", { class: "card" },
    element("h3", {}, title, aside && span("aside", aside)), ...children);
}

/**
 * A large figure.
 * @param {string} title
 * @param {string} value
 * @param {string} note
 */
export function figure(title, value, note) {
  return div("figure", span("faint", title), element("strong", {}, value), span("faint", note));
}

/**
 * A menu that opens below its button.
 * @param {string} id
 * @param {Child} title
 * @param {(Child | Child[])[]} children
 */
export function menu(id, title, ...children) {
  const panel = element("div", { id, class: "menu", popover: true }, ...children);
  const button = element("button", {
    class: "opens", popovertarget: id, "data-key": id,
    click() {
      const { right, bottom } = button.getBoundingClientRect();
      panel.style.inset = `${bottom + 6}px ${innerWidth - right}px auto auto`;
    },
  }, title);
  return [button, panel];
}
