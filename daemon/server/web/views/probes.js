/* The form that sets probes, and the wait for their capture. This is the page's only request with
 * seconds=, without which the daemon only reads a capture. So no link and no Back sets a probe. */

import { request } from "../core/api.js";
import { div, element, fill, span } from "../core/dom.js";
import { capturedType } from "../core/query.js";
import { go, queryString } from "../core/state.js";
import { notice } from "../parts/widgets.js";

/** @typedef {import("../core/query.js").Context} Context */

/** For each type: what the form calls it, how its text becomes parameters, and where it leads. */
const KINDS = {
  event: {
    title: "Count an event", field: "Event", example: "sched:sched_process_fork", view: "flame",
    sort: "-self", suggestions: "events",
    help: "A tracepoint, page-faults, or usdt:BINARY:PROVIDER:NAME; several with commas between " +
      "them. “dwell events” lists what there is.",
    /** @param {string} text */
    parameters: (text) => text.split(",").map((name) => ["event", name.trim()])
      .filter(([, name]) => name),
  },
  calls: {
    title: "Count and time calls", field: "Functions", example: "/usr/bin/app:parse_*",
    view: "functions", sort: "-total", suggestions: "",
    help: "A program or library, a colon, and a name or a pattern with * and ?. Interpreted and " +
      "JIT-compiled functions cannot be probed.",
    /** @param {string} text */
    parameters: (text) => [["function", text.trim()]],
  },
};
const COMMON_EVENTS = ["sched:sched_process_fork", "sched:sched_process_exec", "page-faults",
  "syscalls:sys_enter_fsync", "syscalls:sys_enter_openat", "syscalls:sys_enter_connect",
  "block:block_rq_issue", "signal:signal_generate"];
const TICK_MS = 200;

/** @type {AbortController | null} */
let running = null;
/** What the form was last filled from. What somebody has typed since then stays. */
let filledFrom = "";

const radios = Object.keys(KINDS).map((value) => element("input",
  { type: "radio", name: "kind", value, change: showKind }));
const fieldName = span("");
const help = element("p", { class: "faint" });
const target = element("input",
  { id: "target", required: true, spellcheck: "false", autocomplete: "off" });
const seconds = element("input",
  { id: "seconds", type: "number", required: true, min: 1, max: 3600, step: "any" });
const fields = element("fieldset", {},
  div("controls kinds", Object.values(KINDS)
    .map(({ title }, i) => element("label", {}, radios[i], title))),
  div("controls fields", element("label", { class: "wide" }, fieldName, target),
    element("label", {}, "Seconds", seconds), element("button", { id: "start" }, "Start")),
  help,
  element("datalist", { id: "events" },
    COMMON_EVENTS.map((value) => element("option", { value }))));
const outcome = div("outcome");
/** @type {HTMLElement} */
const view = div("probes", element("form", { class: "boxed", submit: start },
  element("h2", {}, "Probe the running programs"),
  element("p", { class: "faint" }, "Counts are exact, and each comes with its stack. The probes " +
    "are removed when the time is up, or when you cancel or leave."),
  fields, outcome));

const chosenKind = () => /** @type {keyof KINDS} */ (radios.find(({ checked }) => checked)?.value);

function showKind() {
  const kind = chosenKind();
  fieldName.textContent = KINDS[kind].field;
  help.textContent = KINDS[kind].help;
  target.placeholder = KINDS[kind].example;
  target.setAttribute("list", KINDS[kind].suggestions);
}

/**
 * Returns its timer.
 * @param {number} total in seconds
 */
function showProgress(total) {
  const began = performance.now();
  const bar = element("progress", { max: total, value: 0, "aria-label": "Capture" });
  const words = span("faint");
  const cancel = element("button", { type: "button", id: "cancel", click: stopProbing }, "Cancel");
  function tick() {
    bar.value = (performance.now() - began) / 1e3;
    words.textContent = bar.value < total ? `${Math.ceil(total - bar.value)} s left` : "Finishing…";
  }

  tick();
  fill(outcome, bar, words, cancel);
  cancel.focus();
  return setInterval(tick, TICK_MS);
}

/** @param {Event} event */
async function start(event) {
  event.preventDefault();
  const type = chosenKind();
  const random = [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36));
  const capture = `${type}-${random.join("")}`;
  const asked = { type, capture, seconds: seconds.value };
  const parameters = [...Object.entries(asked), ...KINDS[type].parameters(target.value)];
  const timer = showProgress(seconds.valueAsNumber);
  const { signal } = running = new AbortController();

  fields.disabled = true;
  try {
    await request(`api/v1/labels?${queryString(parameters)}`, signal);
    fill(outcome);
    go({ ...asked, probes: target.value.trim(), view: KINDS[type].view, live: "", zoom: "",
      search: "", sort: KINDS[type].sort, show: "time" });
  } catch (error) {
    fill(outcome, !signal.aborted &&
      element("p", { role: "alert" }, error instanceof Error ? error.message : String(error)));
  } finally {
    clearInterval(timer);
    fields.disabled = false;
    if (view.isConnected && !location.hash.includes(capture)) target.focus();
  }
}

/** Hanging up makes the daemon remove the probes. */
export function stopProbing() {
  running?.abort();
  fill(outcome);
}

/** @param {Context} context */
export function showProbes({ state, about }) {
  if (!about.allows_probes) {
    return Promise.resolve(notice("Probes are off",
      "With probes, dwell counts any tracepoint, USDT marker or function call in a running " +
      "program, exactly and with its stack. They slow down what they count.",
      span("", "Start dwell with ", element("code", {}, "--allow-probes"), " and one of ",
        element("code", {}, "--token-file"), ", ", element("code", {}, "--listen unix:PATH"),
        " or ", element("code", {}, "--no-auth"), ".")));
  }
  const kind = /** @type {keyof KINDS} */ (
    [state.type, capturedType(state)].find((name) => Object.hasOwn(KINDS, name)) ?? "event");
  const source = JSON.stringify([kind, state.probes, state.seconds]);
  if (source !== filledFrom && !fields.disabled) {
    filledFrom = source;
    for (const radio of radios) radio.checked = radio.value === kind;
    target.value = state.probes;
    seconds.value = state.seconds;
    showKind();
  }
  return Promise.resolve(view);
}
