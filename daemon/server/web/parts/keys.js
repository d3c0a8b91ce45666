/* The keys that work anywhere on the page, and the help that lists all keys. */

import { byId, element, fill } from "../core/dom.js";
import { go, readState } from "../core/state.js";
import { toggleTheme } from "../core/theme.js";
import { VIEWS } from "../views/views.js";
import { searchBox } from "./toolbar.js";

/** @typedef {import("../core/state.js").State} State */

const tabs = () => Object.keys(VIEWS).filter((name) => !VIEWS[name].tab);

/** @type {Record<string, [string, (state: State) => void]>} */
const KEYS = {
  "/": ["Search", () => searchBox.focus()],
  c: ["CPU time", () => go({ type: "cpu", zoom: "" })],
  o: ["Off-CPU time", () => go({ type: "offcpu", zoom: "" })],
  w: ["Wall time", () => go({ type: "wall", zoom: "" })],
  i: ["Invert", ({ invert }) => go({ invert: invert ? "" : "1", zoom: "" })],
  l: ["Live", ({ live }) => go(live ? { live: "" } : { live: "1", span: "", range: "" })],
  t: ["Light or dark", toggleTheme],
  Escape: ["Clear the search, or else the zoom",
    ({ search }) => go(search ? { search: "" } : { zoom: "" })],
  "?": ["This help", showHelp],
};

const LOCAL_KEYS = {
  "Flame graph": [["← ↑ → ↓", "Move among frames"], ["Enter", "Zoom"],
    ["f", "Callers, callees and source"]],
  Timeline: [["← →", "Move the range"], ["Shift ← →", "Move its end"],
    ["Shift drag", "Choose a base to compare with"]],
};

export function showHelp() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("help"));
  const anywhere = [[`1 – ${tabs().length}`, "Views"],
    ...Object.entries(KEYS).map(([key, [meaning]]) => [key, meaning])];
  fill(dialog, Object.entries({ Anywhere: anywhere, ...LOCAL_KEYS }).flatMap(([place, keys]) => [
    element("h3", {}, place),
    element("dl", {}, keys.flatMap(([key, meaning]) => [
      element("dt", {}, element("kbd", {}, key)), element("dd", {}, meaning)]))]),
  element("button", { click: () => dialog.close() }, "Close"));
  dialog.showModal();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof HTMLInputElement;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (isTyping && event.key === "Escape") searchBox.blur();
  else if (isTyping) return;
  if (document.querySelector("dialog[open], :popover-open")) return;

  const view = tabs()[Number(event.key) - 1];
  if (view) go({ view, function: "", stall: "" });
  else if (Object.hasOwn(KEYS, event.key)) KEYS[event.key][1](readState());
  else return;
  event.preventDefault();
}
