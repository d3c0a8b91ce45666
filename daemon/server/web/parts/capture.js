/* What stands in the timeline's place over a capture, which has no past to choose from. */

import { byId, div, element, fill, span } from "../core/dom.js";
import { count, duration } from "../core/format.js";
import { sum } from "../model/profile.js";
import { link } from "./widgets.js";

/**
 * @param {import("../core/query.js").Context} context
 * @param {import("../model/profile.js").Profile} profile
 */
export function showCapture({ state }, { counts, durationNs, counted, comments }) {
  // The capture's own notes, such as that it was cut short, come before the range.
  const note = comments[0]?.startsWith("Covers") ? "" : comments[0];
  fill(byId("timeline"), div("capture",
    span("faint", "Capture"),
    element("strong", { title: state.probes }, state.probes),
    span("faint", `${count(sum(counts))} ${counted} in ${duration(durationNs)}`),
    note && element("span", { class: "note", title: note }, note),
    link({ view: "status" }, { class: "plain" }, `Notes (${comments.length})`),
    span("spacer"),
    link({ view: "probes", function: "" }, { class: "button small" }, "Capture again")));
}
