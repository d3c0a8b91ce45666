/* The views. A new one is a file and a row. */

import { flameControls, showFlame } from "./flame.js";
import { showFunction } from "./function.js";
import { measureControls, showFunctions } from "./functions.js";
import { showHotPath } from "./hot_path.js";
import { laneControls, showLanes } from "./lanes.js";
import { showProbes } from "./probes.js";
import { showStalls, stallControls } from "./stalls.js";
import { showStatus } from "./status.js";

/** @typedef {import("../core/query.js").Context} Context */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {(context: Context) => Promise<HTMLElement>} show
 * @property {(context: Context) => HTMLElement | HTMLElement[]} [controls] for the toolbar
 * @property {string} [type] the one type of profile that it is about, if there is no choice
 * @property {string} [tab] the view that it belongs to, if it has no tab of its own
 * @property {boolean} [searches]
 */

/** @type {Record<string, View>} */
export const VIEWS = {
  flame: { title: "Flame graph", show: showFlame, controls: flameControls, searches: true },
  functions: { title: "Functions", show: showFunctions, controls: measureControls, searches: true },
  function: { title: "Function", show: showFunction, controls: measureControls, tab: "functions" },
  hotpath: { title: "Hot path", show: showHotPath, controls: measureControls },
  lanes: { title: "Lanes", show: showLanes, controls: laneControls, type: "wall" },
  stalls: {
    title: "Stalls", show: showStalls, controls: stallControls, type: "offcpu", searches: true,
  },
  status: { title: "Status", show: showStatus },
  probes: { title: "Probes", show: showProbes },
};
