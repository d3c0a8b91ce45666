"""dwell's memory on a small and on a large host, and how its cost grows with what it watches."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

from harness import SECOND
from harness.cgroup import Cgroup
from harness.daemon import Daemon, Request
from harness.memory import Memory, PeakMemory
from harness.pprof import Profile
from harness.programs import PROGRAMS
from harness.workload import Workload

from .rounds import Plan
from .table import Row

MB = 1 << 20
QUERIES = ("/profile?last=1h&type=wall", "/profile?last=1h&type=wall&format=svg", "/threads",
           "/stalls", "/api/v1/profile?type=wall")


def _serve_all(dwell: Daemon, seconds: int) -> tuple[Memory, Profile]:
    """The peak from the start through a profile and then through each kind of query."""
    with PeakMemory(dwell) as memory:
        profile = dwell.profile(seconds, "type=wall&labels=comm")
        for target in QUERIES:
            Request(dwell.port, target).body()
    # Weight that found the kernel's map full has no name, and nearly all waiting is the town's.
    return memory.peak, profile.keep(lambda sample: sample.labels.get("comm", "town") == "town")


def _memory_rows(host: str, threads: int, limit_mb: int, peak: Memory,
                 town: Profile) -> Iterator[Row]:
    yield Row(f"Peak memory, {host}",
              f"{peak.total / MB:.1f} MB: {peak.processes / MB:.1f} in processes, "
              f"{peak.bpf / MB:.1f} in BPF, {peak.perf_rings / MB:.1f} in perf rings",
              f"at most {limit_mb} MB", peak.total <= limit_mb * MB)
    error = abs(town.weight / (threads * town.duration_ns) - 1)
    yield Row("… error of the napping threads' wall time", f"{error:.2%}", "at most 2%",
              error <= 0.02)
    yield Row("… share of it under [lost]", f"{town.under('[lost]').weight / town.weight:.2%}")


def run_memory(plan: Plan) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, Cgroup() as scope, Cgroup() as clients:
        programs = [kind(scope, clients, Path(directory)) for kind in PROGRAMS.values()]
        Workload(scope, "town", 90, 5, 1000)
        with Daemon("--cgroup", scope.path) as dwell, ThreadPoolExecutor(len(programs)) as pool:
            loads = [pool.submit(each.run, plan.busy_s) for each in programs]
            yield from _memory_rows("100 processes", 90 * 5, 64, *_serve_all(dwell, plan.busy_s))
            for load in loads:
                load.result()
    with Cgroup() as scope:
        Workload(scope, "town", 1000, 20, 20_000)
        with Daemon("--cgroup", scope.path) as dwell:
            yield from _memory_rows("1,000 processes and 20,000 threads", 20_000, 256,
                                    *_serve_all(dwell, plan.busy_s))


@dataclass
class Cost:
    count: int
    cpu_ns: float
    memory_bytes: int


@dataclass
class Dimension:
    name: str
    start: Callable[[Cgroup, int], object]
    count: Callable[[Profile], int]
    frequency_hz: Callable[[int], int] = lambda factor: 99


DIMENSIONS = (
    Dimension("threads", lambda scope, factor: Workload(scope, "town", 10, 100 * factor, 10_000),
              lambda profile: len(profile.values_of("tid"))),
    Dimension("processes", lambda scope, factor: Workload(scope, "town", 100 * factor, 1, 1000),
              lambda profile: len(profile.values_of("pid"))),
    Dimension("distinct stacks", lambda scope, _: Workload(scope, "many_stacks").begin(600),
              lambda profile: len({sample.frames for sample in profile.samples}),
              lambda factor: 499 * factor),
)


def _cpu_ns(dwell: Daemon) -> float:
    kernel_s = dwell.metrics()['dwell_cpu_seconds_total{part="kernel"}']
    return dwell.cgroup.cpu_ns() + kernel_s * SECOND


def _measure(dimension: Dimension, factor: int, seconds: int) -> Cost:
    with Cgroup() as scope:
        dimension.start(scope, factor)
        flags = "--cgroup", scope.path, "--frequency", dimension.frequency_hz(factor)
        with Daemon(*flags) as dwell, PeakMemory(dwell) as memory:
            # The start costs the same at any size, and would flatter the ratio.
            dwell.profile(1)
            before_ns = _cpu_ns(dwell)
            profile = dwell.profile(seconds, "type=wall")
            cpu_ns = _cpu_ns(dwell) - before_ns
    return Cost(dimension.count(profile), cpu_ns, memory.peak.total)


def _median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(median_low(cost.count for cost in costs), median_low(cost.cpu_ns for cost in costs),
                median_low(cost.memory_bytes for cost in costs))


def run_scaling(plan: Plan) -> Iterator[Row]:
    for dimension in DIMENSIONS:
        rounds = [[_measure(dimension, factor, 5 * plan.round_s) for factor in (1, 10)]
                  for _ in range(max(1, plan.rounds // 3))]
        small, large = map(_median_cost, zip(*rounds))
        limit = min(10, large.count / small.count)
        for what, unit, scale, low, high in (
                ("CPU time", "ms", 1e6, small.cpu_ns, large.cpu_ns),
                ("Peak memory", "MB", MB, small.memory_bytes, large.memory_bytes)):
            yield Row(f"{what}, from {small.count:,} to {large.count:,} {dimension.name}",
                      f"{high / low:.1f} times: {low / scale:,.0f} to {high / scale:,.0f} {unit}",
                      f"at most {limit:.1f} times", high / low <= limit)
