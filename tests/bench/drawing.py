"""How long the web page takes to draw a very large profile, and to zoom in it."""

import json
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from statistics import median

from harness.browser import Browser
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.workload import Workload

from .rounds import Plan
from .table import Row, spread

STACKS = 100_000
LONGEST_RECORDING_S = 80
FREQUENCY = 9973
# Each call in many_stacks is two frames, one of them inlined, and calls fan out from this depth on.
ZOOM_DEPTHS = range(15, 27, 2)

# Notes when the frame that follows each painting of the flame graph is done, by the page's clock.
WATCH = """
    const clear = CanvasRenderingContext2D.prototype.clearRect;
    CanvasRenderingContext2D.prototype.clearRect = function (...box) {
        clear.apply(this, box);
        if (this.canvas.closest("#flame"))
            requestAnimationFrame(() => setTimeout(() => window.paintedMs ??= performance.now()));
    };
    addEventListener("click", (event) => {
        window.clickedMs = event.timeStamp;
        window.paintedMs = null;
    }, true);
"""


def _record(dwell: Daemon, scope: Cgroup) -> tuple[str, int, int]:
    """Returns the range, the number of its distinct stacks, and their size as sent."""
    def now() -> str:
        return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    start, deadline = now(), time.monotonic() + LONGEST_RECORDING_S
    workloads = [Workload(scope, "many_stacks") for _ in range(2)]
    missing = STACKS
    while time.monotonic() < deadline:
        # No sample adds more than one stack, so this does not overshoot by much.
        for workload in workloads:
            workload.begin(max(missing / FREQUENCY / len(workloads), 0.1))
        for workload in workloads:
            workload.truth()
        end = now()
        body = dwell.get(f"/api/v1/profile?from={start}&to={end}").body
        if (count := len(json.loads(body)["weights"])) >= STACKS:
            return f"{start}/{end}", count, len(body)
        missing = STACKS - count
    raise RuntimeError(f"{LONGEST_RECORDING_S} s gave fewer than {STACKS} distinct stacks")


def run(plan: Plan) -> Iterator[Row]:
    draws_ms, zooms_ms = [], []
    with Cgroup() as scope, Browser() as browser, \
            Daemon("--cgroup", scope.path, "--frequency", FREQUENCY,
                   "--max-memory", "2G") as dwell:
        span, count, size = _record(dwell, scope)
        browser.resize(1440, 900)
        browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})

        def await_painting() -> float:
            return float(browser.driver.execute_async_script("""
                const poll = () => window.paintedMs ?
                    arguments[0](window.paintedMs - (window.clickedMs ?? 0)) : setTimeout(poll, 20);
                poll();"""))

        for _ in range(plan.rounds):
            browser.driver.get("about:blank")
            browser.driver.get(f"http://127.0.0.1:{dwell.port}/#span={span}")
            draws_ms.append(await_painting())
            browser.settle()
            for depth in ZOOM_DEPTHS:
                browser.click_frame(0.1, depth)
                zooms_ms.append(await_painting())
                if browser.text(".summary .faint").startswith(("100", "of")):
                    raise RuntimeError(f"the click at depth {depth} did not narrow the graph")
                browser.click(".summary a", "Reset zoom")

    yield Row(f"From opening the web page to a flame graph of {count:,} distinct stacks "
              f"({size / 2**20:.1f} MB)", spread(draws_ms, " ms"), "at most 1,000 ms",
              median(draws_ms) <= 1000)
    yield Row("… from a click to the zoomed graph", spread(zooms_ms, " ms"), "at most 50 ms",
              median(zooms_ms) <= 50)
