/* The page's one loop: read the URL, ask the daemon, draw. Every control only changes the URL. */

import { forget } from "./core/api.js";
import { byId, element, fill } from "./core/dom.js";
import { loadContext, loadFacets, loadProfile } from "./core/query.js";
import { go, readState } from "./core/state.js";
import { startTheme } from "./core/theme.js";
import { hideTooltip } from "./core/tooltip.js";
import { showCapture } from "./parts/capture.js";
import { showFilters } from "./parts/filters.js";
import { showActions, showTabs } from "./parts/header.js";
import { onKey } from "./parts/keys.js";
import { showTimeline } from "./parts/timeline.js";
import { showToolbar } from "./parts/toolbar.js";
import { link, notice, updateLinks } from "./parts/widgets.js";
import { unrecorded } from "./views/empty.js";
import { stopProbing } from "./views/probes.js";
import { VIEWS } from "./views/views.js";

/** @typedef {import("./core/state.js").State} State */
/** @typedef {import("./core/state.js").Range} Range */

const LIVE_PERIOD_MS = 5000;
const YOUNG_PERIOD_MS = 2000;
const RETRY_MS = 300;
/** A daemon younger than this has just started, and the page follows it closely. */
const YOUNG_MS = 60e3;

/** Counts renders, so that one which is overtaken while it waits can stop. */
let turn = 0;
let liveTimer = 0;
let isYoung = false;
let isPressed = false;
let previous = readState();
/** @type {import("./core/query.js").Context | null} what the page shows, once all is drawn */
let drawn = null;
/** What the parts around the view were last drawn for. */
let frameKey = "";

/** @param {HTMLElement} content */
function showView(content) {
  const region = byId("view");
  if (content.parentNode !== region) fill(region, content);
}

/** @param {"history" | "capture" | "form"} mode which parts surround the view */
function setMode(mode) {
  document.body.dataset.mode = mode;
}

/**
 * Where the weights are counts, there is nothing else to choose.
 * @param {import("./core/query.js").Context} context
 */
function dropCounts(context) {
  context.type = { ...context.type, counts: null };
}

/** @param {State} state @param {unknown} error */
function showError(state, error) {
  const now = Date.now();
  showActions(state, null, { from: now - YOUNG_MS, to: now });
  const failure = notice("This view could not be loaded",
    error instanceof Error ? error.message : String(error),
    element("span", { class: "controls" }, element("button", { click: refresh }, "Try again"),
      state.capture && link({ view: "probes", function: "" }, { class: "button" }, "Capture again"),
      element("a", { class: "button", href: "#" }, "Start over")));
  failure.setAttribute("role", "alert");
  showView(failure);
}

/** @param {State} state @param {() => Promise<boolean>} mayDraw */
async function draw(state, mayDraw) {
  const view = Object.hasOwn(VIEWS, state.view) ? VIEWS[state.view] : null;
  if (!view) throw new Error(`There is no view called “${state.view}”.`);
  const { context, timeline, shown } = await loadContext(state, view.type ?? state.type);
  if (!await mayDraw()) return;

  const { about, type, range } = context;
  const recorded = !timeline || timeline.bars.length > 0;
  isYoung = about.uptime_ns < YOUNG_MS * 1e6;
  if (!location.hash && turn === 1 && isYoung) {
    go({ live: "1" }, true);
    return;
  }

  if (type.is_probed && !state.capture && view !== VIEWS.probes) {
    go({ view: "probes" }, true);
    return;
  }

  document.title = `${state.function || view.title} · dwell on ${about.host}`;
  byId("host").textContent = about.host;
  if (view === VIEWS.probes) {
    setMode("form");
    showActions(state, null, shown);
    showView(await view.show(context));
    return;
  }
  if (timeline) {
    showTimeline(context, timeline, shown);
  } else {
    // Should the capture be gone, nothing of the view before it may stay around the error.
    const profile = await loadProfile(context).catch(async (error) => {
      if (await mayDraw()) setMode("form");
      throw error;
    });
    if (!await mayDraw()) return;
    if (!profile.hasTimes) dropCounts(context);
    showCapture(context, profile);
  }
  setMode(timeline ? "history" : "capture");
  showActions(state, context, shown);
  const key = JSON.stringify([type.name, timeline ? range : state.capture, state.filters]);
  if (key !== frameKey) showToolbar(context, view, null);

  const content = recorded || state.range ? view.show(context) :
    unrecorded(link({ span: "", last: "7d" }, { class: "button" }, "Show the last 7 days"));
  await Promise.all([
    Promise.resolve(content).then(async (node) => await mayDraw() && showView(node)),
    loadFacets(context).then(async (facets) => {
      if (!await mayDraw()) return;
      frameKey = key;
      showToolbar(context, view, facets);
      showFilters(context, facets);
    }),
  ]);
  if (recorded && await mayDraw()) remember(context);
}

/** @param {import("./core/query.js").Context | null} context */
function remember(context) {
  drawn = context;
}

/** A zoom changes the flame graph alone, and is much quicker if all else stays. */
async function navigate() {
  const state = readState();
  const isZoom = drawn && state.view === "flame" && !state.live &&
    state.zoom !== drawn.state.zoom &&
    JSON.stringify({ ...state, zoom: drawn.state.zoom }) === JSON.stringify(drawn.state);
  if (!drawn || !isZoom) {
    await render();
    return;
  }
  hideTooltip();
  updateLinks();
  drawn = { ...drawn, state };
  await VIEWS.flame.show(drawn);
}

/**
 * What is about this very moment is asked for anew whenever somebody turns to it.
 * @param {State} state
 */
function dropStale(state) {
  if (state.live && !previous.live) forget();
  if (state.view !== previous.view || state.list !== previous.list) {
    forget(["stalls", "threads", "metrics", "about"]);
  }
  previous = state;
}

async function render(isQuiet = false) {
  const mine = ++turn;
  const state = readState();
  /** Live mode must not take away what somebody is clicking, dragging or choosing from. */
  async function mayDraw() {
    while (isQuiet && mine === turn && (isPressed || document.querySelector(":popover-open"))) {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    return mine === turn;
  }

  clearTimeout(liveTimer);
  remember(null);
  dropStale(state);
  if (state.view !== "probes") stopProbing();
  if (!isQuiet) hideTooltip();
  byId("view").setAttribute("aria-busy", String(!isQuiet));
  if (!isQuiet) showTabs(state);
  await draw(state, mayDraw).catch((error) => mine === turn && showError(state, error));
  if (mine !== turn) return;
  byId("view").setAttribute("aria-busy", "false");
  if (state.live) followIn(isYoung ? YOUNG_PERIOD_MS : LIVE_PERIOD_MS);
}

/** @param {number} ms */
function followIn(ms) {
  liveTimer = setTimeout(follow, ms);
}

function refresh() {
  forget();
  render();
}

/** Asks for nothing while nobody looks. */
function follow() {
  if (document.hidden) {
    followIn(RETRY_MS);
  } else {
    forget();
    render(true);
  }
}

startTheme();
addEventListener("themechange", () => render());
addEventListener("popstate", navigate);
addEventListener("pagehide", stopProbing);
addEventListener("keydown", onKey);
for (const type of /** @type {const} */ (["pointerdown", "pointerup", "pointermove"])) {
  addEventListener(type, (event) => isPressed = event.buttons > 0, true);
}
render();
