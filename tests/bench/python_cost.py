"""What dwell and py-spy take from a CPU-bound Python program, at the same rate."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator

from harness import SECOND
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.py_spy import py_spy
from harness.python import PYTHON, Script, python_stack
from harness.workload import Workload

from .rounds import ALONE, DWELL, Plan
from .table import Row, spread

RATE_HZ = 99
SAMPLING_S = "dwell_bpf_sample_seconds_total"

TOOLS: dict[str, Callable[[int], contextlib.AbstractContextManager[object]]] = {
    ALONE: lambda pid: contextlib.nullcontext(),
    DWELL: lambda pid: Daemon("--pid", pid, "--frequency", RATE_HZ),
    "`py-spy record`": lambda pid: py_spy(pid, RATE_HZ),
    "`py-spy record --native`": lambda pid: py_spy(pid, RATE_HZ, "--native"),
}


def _slowdowns(plan: Plan, busy: Workload) -> Iterator[Row]:
    rates: dict[str, list[float]] = defaultdict(list)
    order = list(TOOLS)
    for _ in range(plan.rounds):
        for tool in order:
            with TOOLS[tool](busy.pid):
                # Each has read the interpreter's file by the end of this.
                busy.run(0.4)
                truth = busy.run(plan.round_s * 0.75)
            rates[tool].append(truth["units"] * SECOND / truth["elapsed_ns"])
        order.append(order.pop(0))
    for tool in list(TOOLS)[1:]:
        yield Row(f"Python's slowdown under {tool}", spread(
            [100 * (alone / under - 1) for under, alone in zip(rates[tool], rates[ALONE])], "%", 1))


def run(plan: Plan) -> Iterator[Row]:
    with Cgroup() as scope:
        busy = Script(scope, PYTHON, "busy.py")
        yield from _slowdowns(plan, busy)
        with Daemon("--pid", busy.pid, "--frequency", RATE_HZ) as dwell:
            busy.run(0.4)
            before_s = dwell.metrics()[SAMPLING_S]
            profile, _ = dwell.observe(lambda: busy.run(plan.round_s), plan.round_s)
            spent_s = dwell.metrics()[SAMPLING_S] - before_s
    yield Row("The kernel's time for one of its samples", f"{spent_s * 1e6 / profile.count:.1f} µs")
    share = profile.keep(lambda sample: bool(python_stack(sample))).weight / profile.weight
    yield Row("Python's CPU time with Python frames", f"{share:.2%}", "at least 98%", share >= 0.98)
