/* The top of the page: the views, the time that the timeline spans, and downloads. */

import { forget } from "../core/api.js";
import { byId, div, element, fill, span } from "../core/dom.js";
import { localTime, period } from "../core/format.js";
import { profileParameters } from "../core/query.js";
import { go, parseRange, queryString, rangeText } from "../core/state.js";
import { toggleTheme } from "../core/theme.js";
import { VIEWS } from "../views/views.js";
import { showHelp } from "./keys.js";
import { link, menu } from "./widgets.js";

/** @typedef {import("../core/query.js").Context} Context */
/** @typedef {import("../core/state.js").State} State */

/** @type {Record<string, string>} */
const SPANS = {
  "1m": "Last minute", "5m": "Last 5 minutes", "15m": "Last 15 minutes", "1h": "Last hour",
  "6h": "Last 6 hours", "24h": "Last 24 hours", "7d": "Last 7 days",
};

/** @param {State} state @param {import("../core/state.js").Range} shown */
function spanMenu(state, shown) {
  const fixed = parseRange(state.span);
  const [from, to] = [shown.from, shown.to].map((ms) => element("input", {
    type: "datetime-local", step: 1, required: true, value: localTime(ms).slice(0, 19),
  }));
  const reset = { range: "", base: "", stall: "" };
  const form = element("form", {
    input: () => to.setCustomValidity(from.value < to.value ? "" : "Choose a later end."),
    /** @param {Event} event */
    submit(event) {
      event.preventDefault();
      const range = { from: Date.parse(from.value), to: Date.parse(to.value) };
      go({ ...reset, span: rangeText(range), live: "" });
    },
  }, element("label", {}, "From", from), element("label", {}, "To", to),
  element("button", {}, "Show this time"));

  return menu("spans", fixed ? period(fixed) : SPANS[state.last] ?? `Last ${state.last}`,
    Object.entries(SPANS).map(([last, title]) => link({ ...reset, last, span: "" },
      { "aria-current": !fixed && last === state.last, click: () => forget() }, title)), form);
}

/** @param {Context} context */
function downloadMenu(context) {
  const { about, base, type } = context;
  return menu("downloads", "Download", about.formats.map((format) => {
    const { name, summary, extension, takes_base: takesBase } = format;
    const parameters = [...profileParameters(context, takesBase), ["format", name]];
    return element("a", {
      href: `profile?${queryString(parameters)}`,
      download: `dwell-${type.name}${extension}`,
    }, name, span("faint", base && !takesBase ? `${summary}, without the base` : summary));
  }));
}

/** @param {State} state */
export function showTabs(state) {
  const current = VIEWS[state.view]?.tab ?? state.view;
  fill(byId("tabs"), Object.entries(VIEWS).map(([view, { title, tab }]) => !tab &&
    link({ view, function: "", stall: "" },
      { "aria-current": view === current && "page", "data-key": view }, title)));
}

/**
 * @param {State} state
 * @param {Context | null} context null if the daemon has not said what there is
 * @param {import("../core/state.js").Range} shown
 */
export function showActions(state, context, shown) {
  fill(byId("actions"),
    spanMenu(state, shown),
    link(state.live ? { live: "" } : { live: "1", span: "", range: "" }, {
      class: "button", id: "live", "aria-current": Boolean(state.live), "data-key": "live",
      title: "Follow the present",
    }, element("i"), "Live"),
    context && downloadMenu(context),
    element("button", {
      class: "icon", id: "theme", "aria-label": "Light or dark", title: "Light or dark",
      "data-key": "theme", click: toggleTheme,
    }, div("half-moon")),
    element("button", {
      class: "icon", "aria-label": "Keys", title: "Keys", "data-key": "help", click: showHelp,
    }, "?"));
}
