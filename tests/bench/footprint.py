"""dwell's start-up time, CPU time and memory, with four real programs keeping the machine busy."""

import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import SECOND
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.memory import Memory, measure_memory
from harness.pprof import Profile
from harness.programs import PROGRAMS, Program
from harness.roots import whole_share

from .rounds import Plan
from .table import Row, spread, whole_stacks_row

MB = 1 << 20
FIRST_PROFILE_S = 2


@dataclass
class Round:
    start_s: float
    first_profile: Profile
    cpu_percent: float
    load_percent: float
    peak: Memory
    profile: Profile


def _watch_memory(dwell: Daemon, seconds: int) -> Iterator[Memory]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield measure_memory(dwell.cgroup)
        time.sleep(0.25)


def _measure(plan: Plan, scope: Cgroup, programs: list[Program]) -> Round:
    # The servers are up, but the load comes after the start, which is so timed on free CPUs.
    began = time.monotonic()
    with Daemon("--cgroup", scope.path) as dwell, ThreadPoolExecutor(len(programs)) as pool:
        start_s = time.monotonic() - began
        request = dwell.ask(FIRST_PROFILE_S)
        loads = [pool.submit(each.run, FIRST_PROFILE_S + plan.busy_s + 1) for each in programs]
        memories = list(_watch_memory(dwell, FIRST_PROFILE_S))
        first_profile = request.profile()

        began, own_ns, load_ns = time.monotonic(), dwell.cgroup.cpu_ns(), scope.cpu_ns()
        request = dwell.ask(plan.busy_s)
        memories += _watch_memory(dwell, plan.busy_s)
        profile = request.profile()
        percent_ns = (time.monotonic() - began) * SECOND * len(os.sched_getaffinity(0)) / 100
        own_ns, load_ns = dwell.cgroup.cpu_ns() - own_ns, scope.cpu_ns() - load_ns
        memories.append(measure_memory(dwell.cgroup))
        for load in loads:
            load.result()
    return Round(start_s, first_profile, own_ns / percent_ns, load_ns / percent_ns,
                 max(memories, key=lambda memory: memory.total), profile)


def run(plan: Plan) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, Cgroup() as scope, Cgroup() as clients:
        programs = [kind(scope, clients, Path(directory)) for kind in PROGRAMS.values()]
        rounds = [_measure(plan, scope, programs) for _ in range(max(1, plan.rounds // 3))]

    starts = [each.start_s for each in rounds]
    yield Row("From start until a profile can be asked for", spread(starts, " s", 2),
              "at most 1 s", median(starts) <= 1)
    yield whole_stacks_row("in a profile asked for at that moment",
                           [whole_share(each.first_profile) for each in rounds])

    yield Row("Share of the machine that the four programs use, without their clients",
              spread([each.load_percent for each in rounds], "%"))
    shares = [each.cpu_percent for each in rounds]
    yield Row("Share that the daemon and its helpers use", spread(shares, "%", 2),
              "under 1%", median(shares) < 1)

    totals = [each.peak.total / MB for each in rounds]
    yield Row("Peak memory", spread(totals, " MB", 1), "at most 64 MB", median(totals) <= 64)
    for name, part in ("processes", "processes"), ("BPF", "bpf"), ("perf rings", "perf_rings"):
        yield Row(f"… of which {name}",
                  spread([getattr(each.peak, part) / MB for each in rounds], " MB", 1))

    for name, kind in PROGRAMS.items():
        exe = str(kind.executable.resolve())
        yield whole_stacks_row(name, [whole_share(each.profile.where(exe=exe)) for each in rounds])
