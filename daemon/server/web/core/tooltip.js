/* The one tooltip. */

import { byId, div, element, fill, span } from "./dom.js";

const GAP = 14;

/**
 * @param {{clientX: number, clientY: number}} point
 * @param {string} title
 * @param {import("./dom.js").Child} subtitle
 * @param {import("./dom.js").Child[][]} rows a name, and then figures
 */
export function showTooltip({ clientX, clientY }, title, subtitle, rows, hint = "") {
  const tip = byId("tooltip");
  fill(tip, div("title", title), subtitle && div("subtitle", subtitle),
    element("table", {}, rows.map(([name, ...figures]) => element("tr", {},
      element("th", {}, name), figures.map((figure) => element("td", {}, figure))))),
    hint && div("hint", hint));
  tip.hidden = false;

  const { offsetWidth: width, offsetHeight: height } = tip;
  const left = clientX + GAP + width < innerWidth ? clientX + GAP : clientX - GAP - width;
  const top = clientY + GAP + height < innerHeight ? clientY + GAP : clientY - GAP - height;
  tip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * A name after a dot.
 * @param {string} colour a property of theme.css
 * @param {string} name
 */
export function swatch(colour, name) {
  return span("swatch", element("i", { "--colour": `var(--${colour})` }), name);
}
