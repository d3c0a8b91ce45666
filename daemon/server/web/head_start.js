/* Sets the daemon to work on the first flame graph while the rest of the page still loads. main.js
 * asks for the same, is given these replies, and reports their errors. */

import { loadContext, loadProfile } from "./core/query.js";
import { readState } from "./core/state.js";

const state = readState();
const { hash } = location;

if (state.view === "flame" && !state.probes) {
  loadContext(state, state.type)
    .then(({ context }) => (location.hash === hash ? loadProfile(context) : null))
    .catch(() => {});
}
