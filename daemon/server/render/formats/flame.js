// Zoom, search and tooltips for the flame graph that svg.c writes. A block keeps the names to
// this file; it runs as a classic script, since browsers run no modules in SVG documents.
"use strict";
{
  /**
   * @typedef {object} Frame
   * @property {SVGSVGElement} element
   * @property {Element} label
   * @property {string} name
   * @property {string} tooltip
   * @property {number} start Where it begins, as a share of the whole graph.
   * @property {number} width
   * @property {number} y
   * @property {number} value
   * @property {number} base
   * @property {Frame | undefined} caller
   */

  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const MIN_NAMED_PIXELS = 28;
  const PADDING_PIXELS = 6;
  const MIN_SHOWN_PIXELS = 0.1;
  const TIP_OFFSET_PIXELS = 14;

  const page = document.documentElement;
  const graph = /** @type {Element} */ (document.querySelector("#frames"));
  const header = /** @type {Element} */ (document.querySelector("#header"));

  /**
   * Frames come before their callees. Their titles go, or the browser would show them as well.
   * @returns {Frame[]}
   */
  const readFrames = () => {
    /** @type {Frame[]} */
    const callers = [];
    return Array.from(graph.querySelectorAll("svg"), (element) => {
      const number = (/** @type {string} */ name) => parseFloat(element.getAttribute(name) ?? "0");
      const title = element.querySelector("title");
      const label = /** @type {Element} */ (element.querySelector("text"));
      while ((callers.at(-1)?.y ?? -1) >= number("y")) callers.pop();
      const frame = {
        element,
        label,
        name: label.textContent ?? "",
        tooltip: title?.textContent ?? "",
        start: number("x") / 100,
        width: number("width") / 100,
        y: number("y"),
        value: number("data-value"),
        base: number("data-base"),
        caller: callers.at(-1),
      };
      title?.remove();
      callers.push(frame);
      return frame;
    });
  };

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Element} parent
   * @param {Tag} tag
   * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
   * @returns {HTMLElementTagNameMap[Tag]}
   */
  const add = (parent, tag, properties = {}) => {
    const element = Object.assign(document.createElementNS(HTML, tag), properties);
    return /** @type {HTMLElementTagNameMap[Tag]} */ (parent.appendChild(element));
  };

  const frames = readFrames();
  const root = frames[0];
  const framesByElement = new Map(frames.map((frame) => [frame.element, frame]));
  let zoomed = root;

  // This layer moves with the header, so its corner is always the window's.
  const layer = header.appendChild(document.createElementNS(SVG, "foreignObject"));
  layer.setAttribute("width", "100%");
  layer.setAttribute("height", "100%");
  const tools = add(layer, "div", { id: "tools" });
  const matched = add(tools, "output", { id: "matched" });
  const query = add(tools, "input", {
    id: "search", type: "search", placeholder: "Search (regular expression)", title: "Key: /",
  });
  const reset = add(tools, "button", { id: "reset", textContent: "Reset zoom", title: "Key: Esc" });
  const tip = add(layer, "div", { id: "tip", hidden: true });

  const ruler = /** @type {CanvasRenderingContext2D} */ (
    add(layer, "canvas", { hidden: true }).getContext("2d"));
  const { fontSize, fontFamily } = getComputedStyle(page);
  ruler.font = `${fontSize} ${fontFamily}`;

  /**
   * @param {string} name
   * @param {number} pixels
   * @returns {string}
   */
  const fit = (name, pixels) => {
    const letters = Array.from(name);
    let text = name;
    for (let width; letters.length && (width = ruler.measureText(text).width) > pixels;) {
      letters.length = Math.floor(letters.length * pixels / width);
      text = `${letters.join("")}…`;
    }
    return text;
  };

  /** @param {Frame} target */
  const zoom = (target) => {
    const callers = new Set();
    const inside = new Set([target]);
    const graphPixels = page.clientWidth * parseFloat(graph.getAttribute("width") ?? "") / 100;
    const scale = 1 / (target.width || 1);
    for (let frame = target.caller; frame; frame = frame.caller) callers.add(frame);
    for (const frame of frames) {
      if (frame.caller && inside.has(frame.caller)) inside.add(frame);
      const isCaller = callers.has(frame);
      const width = isCaller ? 1 : inside.has(frame) ? frame.width * scale : 0;
      const pixels = width * graphPixels;
      const { classList } = frame.element;
      if (classList.toggle("hidden", pixels < MIN_SHOWN_PIXELS)) continue;
      classList.toggle("caller", isCaller);
      if (!classList.toggle("narrow", pixels < MIN_NAMED_PIXELS)) {
        frame.label.textContent = fit(frame.name, pixels - PADDING_PIXELS);
      }
      const start = isCaller ? 0 : (frame.start - target.start) * scale;
      frame.element.setAttribute("x", `${100 * start}%`);
      frame.element.setAttribute("width", `${100 * width}%`);
    }
    zoomed = target;
    reset.disabled = target === root;
  };

  /**
   * Text such as "operator()" or "[kernel]" is found as typed, whether or not it is an expression.
   * Capitals make the search mind case.
   * @param {string} text
   * @returns {(name: string) => boolean}
   */
  const compile = (text) => {
    const mindsCase = text !== text.toLowerCase();
    const isInName = (/** @type {string} */ name) =>
      (mindsCase ? name : name.toLowerCase()).includes(text);
    if (frames.some((frame) => isInName(frame.name))) return isInName;
    try {
      const pattern = new RegExp(text, mindsCase ? "" : "i");
      return (name) => pattern.test(name);
    } catch {
      return isInName;
    }
  };

  /**
   * @param {Frame[]} outermost
   * @returns {string}
   */
  const describeMatches = (outermost) => {
    if (!outermost.length) return "No match";
    const share = (/** @type {"value" | "base"} */ key) => {
      const weight = outermost.reduce((sum, frame) => sum + frame[key], 0);
      const percent = 100 * weight / (root[key] || 1);
      return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
    };
    const bound = page.hasAttribute("data-pruned") ? "at least " : "";
    const before = root.element.hasAttribute("data-base") ? `${share("base")} → ` : "";
    return `Matched: ${bound}${before}${share("value")}`;
  };

  // A match below another adds no weight.
  const search = () => {
    const matches = compile(query.value);
    const counted = new Set();
    const outermost = [];
    for (const frame of frames) {
      const isMatch = query.value !== "" && frame !== root && matches(frame.name);
      frame.element.classList.toggle("match", isMatch);
      if (isMatch && !counted.has(frame.caller)) outermost.push(frame);
      if (isMatch || counted.has(frame.caller)) counted.add(frame);
    }
    graph.classList.toggle("searching", outermost.length > 0);
    matched.textContent = query.value ? describeMatches(outermost) : "";
  };

  /**
   * @param {Event} event
   * @returns {Frame | undefined}
   */
  const frameAt = (event) => {
    const element = /** @type {Element} */ (event.target).closest("svg");
    return element ? framesByElement.get(element) : undefined;
  };

  /** @param {MouseEvent} event */
  const showTip = (event) => {
    const frame = frameAt(event);
    tip.hidden = !frame;
    if (!frame) return;
    const [name, ...details] = frame.tooltip.split("\n");
    tip.textContent = "";
    add(tip, "b", { textContent: name });
    tip.append(details.join("\n"));
    const bottom = Math.min(window.innerHeight, page.getBoundingClientRect().bottom);
    const below = event.clientY + TIP_OFFSET_PIXELS;
    const above = event.clientY - TIP_OFFSET_PIXELS - tip.offsetHeight;
    const rightmost = window.innerWidth - tip.offsetWidth - 2 * TIP_OFFSET_PIXELS;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + TIP_OFFSET_PIXELS, rightmost))}px`;
    tip.style.top = `${below + tip.offsetHeight > bottom ? Math.max(0, above) : below}px`;
  };

  /** @param {KeyboardEvent} event */
  const handleKey = (event) => {
    if (event.key === "Escape") {
      query.value = "";
      search();
      zoom(root);
    } else if (event.target !== query &&
               (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey)))) {
      event.preventDefault();
      query.focus();
      query.select();
    }
  };

  graph.addEventListener("click", (event) => zoom(frameAt(event) ?? zoomed));
  graph.addEventListener("mouseleave", () => { tip.hidden = true; });
  reset.addEventListener("click", () => zoom(root));
  query.addEventListener("input", search);
  window.addEventListener("mousemove", showTip);
  window.addEventListener("keydown", handleKey);
  window.addEventListener("resize", () => zoom(zoomed));
  window.addEventListener("scroll", () => {
    header.setAttribute("transform", `translate(0 ${window.scrollY})`);
  });
  zoom(root);
}
