/* Canvases that are sharp at any pixel ratio, and redrawn when their size changes. */

/** @typedef {CanvasRenderingContext2D & {roundRect: (...box: number[]) => void}} Pen */

/**
 * Clears a canvas, and returns a pen that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function freshPen(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });

  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  pen.resetTransform();
  pen.clearRect(0, 0, width, height);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = getComputedStyle(canvas).font;
  // Ligatures would turn the x of an address into a multiplication sign.
  Object.assign(pen, { textBaseline: "middle", textRendering: "optimizeSpeed" });
  return pen;
}

/**
 * Draws once the canvas is on the page, and whenever it is resized.
 * @param {HTMLElement} node
 * @param {() => void} draw
 */
export function whenSized(node, draw) {
  new ResizeObserver(() => node.clientWidth && draw()).observe(node);
}

/**
 * Where a pointer is within an element.
 * @param {MouseEvent} event
 * @param {Element} node
 */
export function pointIn(event, node) {
  const { left, top } = node.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}
