/* What a view says when its profile holds nothing. */

import { hasWaits, hidesIdle } from "../core/query.js";
import { link, notice } from "../parts/widgets.js";

/**
 * Offers the step that is most likely to show something.
 * @param {import("../core/query.js").Context} context
 */
export function wayOut(context) {
  const { state, type } = context;
  const button = { class: "button" };
  if (state.filters.length) return link({ filters: [] }, button, "Clear the filters");
  if (hidesIdle(context)) return link({ waits: "all" }, button, "Show idle waits");
  if (state.range && !type.is_probed) return link({ range: "" }, button, "Clear the range");
  if (type.is_probed) return link({ view: "probes" }, button, "Capture again");
  return !hasWaits(type) && link({ type: "offcpu" }, button, "See where threads wait");
}

/** @param {import("../core/dom.js").Child} step */
export const unrecorded = (step) => notice("Nothing was recorded then",
  "dwell was not running at that time, or its history does not reach back so far.", step);

/**
 * Returns null unless the profile is empty.
 * @param {import("../core/query.js").Context} context
 * @param {import("../model/profile.js").Profile} profile
 */
export function emptiness(context, profile) {
  if (profile.size) return null;
  if (context.type.is_probed) {
    return notice(`No ${profile.counted} in this capture`, profile.comments.join(" "),
      wayOut(context));
  }
  return context.state.live && !context.state.filters.length ?
    notice("Nothing yet", "dwell is collecting, and this page follows it.", wayOut(context)) :
    notice("Nothing in this range", profile.comments.slice(1).join(" "), wayOut(context));
}
