"""What 20,000 threads that wake each second cost dwell, and what it loses of their time."""

import time
from collections.abc import Iterator

from harness import SECOND
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.workload import Workload

from .rounds import Plan
from .table import Row

THREADS = 20_000
KERNEL_CPU = 'dwell_cpu_seconds_total{part="kernel"}'


def run(plan: Plan) -> Iterator[Row]:
    with Cgroup() as scope:
        Workload(scope, "nappers", THREADS, 1000).run(0)
        with Daemon("--cgroup", scope.path) as dwell:
            dwell.profile(2)
            start_s, own_ns = time.monotonic(), dwell.cgroup.cpu_ns()
            kernel_s = dwell.metrics()[KERNEL_CPU]
            profile = dwell.profile(2 * plan.busy_s, "type=wall&labels=comm")
            elapsed_s = time.monotonic() - start_s
            own = (dwell.cgroup.cpu_ns() - own_ns) / SECOND / elapsed_s
            kernel = (dwell.metrics()[KERNEL_CPU] - kernel_s) / elapsed_s

    lost = profile.under("[lost]").weight / profile.weight
    error = abs(profile.weight / ((THREADS + 1) * profile.duration_ns) - 1)
    yield Row(f"CPU time with {THREADS:,} threads that wake each second",
              f"{own + kernel:.1%} of a core: {own:.1%} in processes, {kernel:.1%} in BPF",
              "under 10%", own + kernel < 0.1)
    yield Row("… share of their time under [lost]", f"{lost:.2%}", "under 0.5%", lost < 0.005)
    yield Row("… error of their wall time", f"{error:.2%}", "at most 2%", error <= 0.02)
