/* Light and dark. The style sheets own the colours, and canvases ask for them here. */

import { element } from "./dom.js";

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const resolved = new Map();

export const isDark = () => root.dataset.theme === "dark";

/** @param {string} name a property of theme.css, without its dashes */
export function colour(name) {
  let value = resolved.get(name);
  if (!value) {
    const probe = document.body.appendChild(element("i"));
    probe.style.color = `var(--${name})`;
    value = getComputedStyle(probe).color;
    probe.remove();
    resolved.set(name, value);
  }
  return value;
}

/** @param {string | null} choice */
function apply(choice) {
  root.dataset.theme = choice ?? (prefersDark.matches ? "dark" : "light");
  resolved.clear();
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  const choice = isDark() ? "light" : "dark";
  apply(choice);
  localStorage.setItem("dwell-theme", choice);
}

export function startTheme() {
  const follow = () => apply(localStorage.getItem("dwell-theme"));
  prefersDark.addEventListener("change", follow);
  follow();
}
