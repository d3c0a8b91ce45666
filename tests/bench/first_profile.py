"""Time and memory from a cold start to a named profile of llc, which is linked to libLLVM."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.memory import measure_memory
from harness.pprof import Profile, decode
from harness.stacks import run as run_in

from . import perf_stacks
from .compilers import Llc
from .rounds import Plan
from .table import Row, spread

MB = 1 << 20
RECORDED_S = 5
DEFAULT_MAX_MEMORY_MB = 256
PERF = "`perf record --call-graph dwarf` and `perf script`"


@dataclass
class Round:
    total_s: float
    peak_mb: float
    profile: Profile


def _with_peak(cgroup: Cgroup, work: Callable[[], bytes]) -> tuple[bytes, float, float]:
    """Returns the output, when it was there, and the most megabytes seen, ten times a second."""
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(lambda: (work(), time.monotonic()))
        peak = 0
        while not result.done():
            peak = max(peak, measure_memory(cgroup).total)
            time.sleep(0.1)
        return *result.result(), max(peak, measure_memory(cgroup).total) / MB


def _by_dwell(pid: int, _: Path) -> Round:
    began = time.monotonic()
    with Daemon("--pid", pid) as dwell:
        body, ended, peak_mb = _with_peak(dwell.cgroup, dwell.ask(RECORDED_S).body)
    return Round(ended - began, peak_mb, decode(body))


def _by_perf(pid: int, directory: Path, flags: tuple[str, ...] = ()) -> Round:
    data = directory / "perf.data"
    with Cgroup() as cgroup:
        def record_and_script() -> bytes:
            run_in(cgroup, *perf_stacks.RECORD, "--pid", pid, "--output", data, "--", "sleep",
                   RECORDED_S)
            return perf_stacks.script(cgroup, data, *flags).encode()

        began = time.monotonic()
        text, ended, peak_mb = _with_peak(cgroup, record_and_script)
    data.unlink()
    return Round(ended - began, peak_mb, perf_stacks.parse(text.decode()))


def run(plan: Plan) -> Iterator[Row]:
    tools: dict[str, Callable[[int, Path], Round]] = {
        "dwell": _by_dwell,
        PERF: _by_perf,
        # Most of perf's time goes to asking addr2line about inlined functions.
        "the same with `--no-inline`": partial(_by_perf, flags=("--no-inline",)),
    }
    rounds: dict[str, list[Round]] = {name: [] for name in tools}
    with tempfile.TemporaryDirectory() as directory, Cgroup() as scope:
        pid = Llc(scope, scope, Path(directory)).start().pid
        for index in range(max(1, plan.rounds // 3)):
            for name in sorted(tools, reverse=index % 2 == 1):
                rounds[name].append(tools[name](pid, Path(directory)))

    for name, results in rounds.items():
        for each in results:
            named = each.profile.keep(lambda sample: "llvm::" in "".join(sample.names))
            if named.weight <= each.profile.weight / 2:
                raise RuntimeError(f"{name} did not name libLLVM's functions")
        yield Row(f"From start to a named profile of {RECORDED_S} s of llc: {name}",
                  spread([each.total_s for each in results], " s", 2))
    ratios = [(ours.total_s - RECORDED_S) / (theirs.total_s - RECORDED_S)
              for ours, theirs in zip(rounds["dwell"], rounds[PERF])]
    yield Row(f"… dwell's time beyond those {RECORDED_S} s, as a share of perf's",
              spread([100 * ratio for ratio in ratios], "%"), "at most 20%", median(ratios) <= 0.2)
    peaks = [each.peak_mb for each in rounds["dwell"]]
    yield Row("… dwell's peak memory", spread(peaks, " MB", 1),
              f"at most {DEFAULT_MAX_MEMORY_MB} MB", max(peaks) <= DEFAULT_MAX_MEMORY_MB)
    yield Row("… perf's peak memory", spread([each.peak_mb for each in rounds[PERF]], " MB", 1))
