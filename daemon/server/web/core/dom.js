/* Building the page. Strings only ever become text nodes and attribute values. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((e: any) => void)>} Fields */

/** @param {(Child | Child[])[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));
}

/**
 * A field that is a function listens to the event of its name. One that starts with "--" is a
 * property for the style sheets, and the rest are attributes.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Fields} fields
 * @param {(Child | Child[])[]} children
 */
export function element(tag, fields = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name.startsWith("--")) node.style.setProperty(name, String(value));
    else if (name.startsWith("aria-") && value !== undefined) node.setAttribute(name, `${value}`);
    else if (value !== undefined && value !== false) {
      node.setAttribute(name, value === true ? "" : String(value));
    }
  }
  node.append(...present(children));
  return node;
}

/** @param {string} classes @param {(Child | Child[])[]} children */
export const div = (classes, ...children) => element("div", { class: classes }, ...children);
/** @param {string} classes @param {(Child | Child[])[]} children */
export const span = (classes, ...children) => element("span", { class: classes }, ...children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces the contents of a region. The focus, and how far a part is scrolled, pass from an old
 * element to the new one with the same data-key.
 * @param {HTMLElement} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const keyed = () => /** @type {NodeListOf<HTMLElement>} */ (
    parent.querySelectorAll("[data-key]"));
  const before = new Map([...keyed()].map((node) => [
    node.dataset.key, { top: node.scrollTop, hadFocus: node === document.activeElement }]));

  parent.replaceChildren(...present(children));
  for (const node of keyed()) {
    const old = before.get(node.dataset.key);
    if (old?.top) node.scrollTop = old.top;
    if (old?.hadFocus) node.focus({ preventScroll: true });
  }
}
