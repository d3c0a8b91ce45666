/* Above each view: the type of profile, the search, and the filters in force. */

import { byId, div, element, fill, span } from "../core/dom.js";
import { duration, percent } from "../core/format.js";
import { applies, capturedType, hasWaits, hidesIdle } from "../core/query.js";
import { go, readState, toggled } from "../core/state.js";
import { LABEL_TITLES } from "./filters.js";
import { link, segments } from "./widgets.js";

/** @typedef {import("../core/query.js").Context} Context */

const controls = div("controls");
const chips = div("chips");
/**
 * It stays in place while the rest is redrawn, so that typing is never interrupted.
 * @type {HTMLInputElement}
 */
export const searchBox = element("input", {
  type: "search", id: "search", placeholder: "Search functions", spellcheck: "false",
  "aria-label": "Search functions", title: "Text, or a /regular expression/",
  input: () => go({ search: searchBox.value }, Boolean(readState().search)),
});

/** @param {Context} context @param {import("../core/query.js").Facets | null} facets */
function idleSwitch(context, facets) {
  const isHidden = hidesIdle(context);
  const idleNs = facets?.idle?.values.find(({ value }) => value === "true")?.ns ?? 0;
  return link({ waits: context.state.waits === "all" ? "" : "all" }, {
    class: "button", id: "idle", "aria-current": !isHidden, "data-key": "idle",
    title: "Idle waits are known waits for work, such as an event loop's.",
  }, isHidden ? "Idle waits hidden" : "Idle waits shown",
  facets && span("faint", `${duration(idleNs)} · ${percent(idleNs, facets.idle?.ns ?? 0)}`));
}

/** @param {Context} context @param {import("../core/state.js").Filter} filter */
function filterChip({ state, about, type }, filter) {
  const { label, value, excludes } = filter;
  const isDormant = !applies(filter, about, type);
  const name = Object.hasOwn(LABEL_TITLES, label) ? LABEL_TITLES[label] : label;
  return element("span", {
    class: isDormant ? "chip dormant" : "chip",
    title: isDormant ? "This filter does not apply to this type of profile." : value,
  }, span("faint", excludes ? `${name} is not` : name), span("text", value),
  link({ filters: toggled(state.filters, filter) },
    { class: "remove", "aria-label": `Remove the filter ${value}` }, "×"));
}

/**
 * @param {Context} context
 * @param {import("../views/views.js").View} view
 * @param {import("../core/query.js").Facets | null} facets null while they load
 */
export function showToolbar(context, view, facets) {
  const { state, about, type } = context;
  const types = Object.fromEntries(
    about.types.filter(({ name, is_probed: isProbed }) => !isProbed || name === capturedType(state))
      .map(({ name, title }) => [name, title]));

  if (!controls.isConnected) byId("toolbar").append(div("row", controls, searchBox), chips);
  fill(controls,
    !view.type && segments(state, "type", types, { zoom: "" }),
    view.controls?.(context),
    hasWaits(type) && idleSwitch(context, facets));
  fill(chips, state.filters.map((filter) => filterChip(context, filter)),
    state.filters.length > 1 && link({ filters: [] }, { class: "plain" }, "Clear all"));
  searchBox.hidden = !view.searches;
  if (searchBox.value !== state.search) searchBox.value = state.search;
}
