"""The kernel's time for one CPU sample of 32 frames without frame pointers."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from harness import SECOND
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.roots import whole_share
from harness.workload import Workload

from .peers import perf
from .rounds import ALONE, DWELL, Plan
from .table import Row, spread, whole_stacks_row

PERF = "`perf record --call-graph dwarf`"
FREQUENCY_HZ = 4999
ROUND_S = 1


def run(plan: Plan) -> Iterator[Row]:
    gaps: dict[str, list[float]] = defaultdict(list)
    own: dict[str, list[float]] = defaultdict(list)
    order, shares = [ALONE, DWELL, PERF], []
    with Cgroup() as cgroup:
        workload = Workload(cgroup, "gaps")

        def measure(profiler: Cgroup) -> tuple[float, float]:
            """For each sample: the gaps in the workload, and the profiler's own CPU time."""
            before_ns = profiler.cpu_ns()
            truth = workload.run(ROUND_S)
            samples = truth["wall_ns"] / SECOND * FREQUENCY_HZ
            return truth["gaps_ns"] / samples, (profiler.cpu_ns() - before_ns) / samples

        for _ in range(plan.rounds):
            for tool in order:
                if tool == DWELL:
                    with Daemon("--pid", workload.pid, "--frequency", FREQUENCY_HZ) as dwell:
                        shares.append(whole_share(dwell.observe(lambda: workload.run(0.3), 0.3)[0]))
                        figures = measure(dwell.cgroup)
                elif tool == PERF:
                    with perf(workload.pid, "-e", "cpu-clock", "-F", str(FREQUENCY_HZ),
                              "--call-graph", "dwarf") as profiler:
                        figures = measure(profiler)
                else:
                    figures = measure(cgroup)[0], 0
                gaps[tool].append(figures[0])
                own[tool].append(figures[1])
            order.append(order.pop(0))

    inside, whole = {}, {}
    for tool in PERF, DWELL:
        inside[tool] = [under - alone for under, alone in zip(gaps[tool], gaps[ALONE])]
        whole[tool] = [a + b for a, b in zip(inside[tool], own[tool])]
    for what, costs in ("A sample's interrupt", inside), ("… with the profiler's own CPU", whole):
        yield Row(f"{what}, under {PERF}", spread(costs[PERF], " ns"))
        yield Row(f"{what}, under {DWELL}", spread(costs[DWELL], " ns"), "at most that",
                  median(costs[DWELL]) <= median(costs[PERF]))
    yield whole_stacks_row("just before those rounds", shares)
