"""What one event and one call cost under dwell, and under bpftrace with `ustack`."""

import contextlib
from collections.abc import Iterator
from statistics import median

from harness import probes
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.roots import whole_share
from harness.workload import Workload

from .peers import bpftrace
from .rounds import ALONE, DWELL, Plan
from .table import Row, spread, whole_stacks_row

BPFTRACE = "bpftrace"
# With the frames above and below, 32.
DEPTH = 26
# The same question, put to each. bpftrace takes one stack for a call, as dwell does.
QUESTIONS = {
    "tracepoint": ("type=event&event=syscalls:sys_enter_getppid",
                   "tracepoint:syscalls:sys_enter_getppid /pid == {pid}/"
                   "{{ @[kstack, ustack] = count(); }}"),
    "marker": ("type=event&event=usdt:{path}:bench:mark",
               "usdt:{path}:bench:mark {{ @[ustack] = count(); }}"),
    "call": ("type=calls&function={path}:callee",
             "uprobe:{path}:callee {{ @start[tid] = nsecs; }}"
             "uretprobe:{path}:callee {{ @[ustack] = stats(nsecs - @start[tid]); }}"),
}


def compare(plan: Plan, kind: str, stack: contextlib.ExitStack) -> Iterator[Row]:
    workload = Workload(stack.enter_context(Cgroup()), "deep_calls", kind, DEPTH)
    dwell = stack.enter_context(Daemon("--pid", workload.pid, *probes.UNLIMITED))
    query, script = (text.format(pid=workload.pid, path=workload.path) for text in QUESTIONS[kind])
    costs: dict[str, list[float]] = {ALONE: [], DWELL: [], BPFTRACE: []}
    order, shares, miscounted = list(costs), [], 0
    for _ in range(plan.rounds):
        for tool in order:
            if tool == DWELL:
                profile, truth = probes.capture(dwell, query, lambda: workload.run(0.4))
                shares.append(whole_share(profile))
                miscounted += abs(profile.count - truth["hits"])
            else:
                with bpftrace(workload.pid, script) if tool != ALONE else contextlib.nullcontext():
                    truth = workload.run(0.4)
            costs[tool].append(truth["cpu_ns"] / truth["hits"])
        order.append(order.pop(0))

    added = {tool: [under - alone for under, alone in zip(costs[tool], costs[ALONE])]
             for tool in (DWELL, BPFTRACE)}
    yield Row(f"Added to a {kind} by {BPFTRACE}", spread(added[BPFTRACE], " ns"))
    yield Row(f"Added to a {kind} by {DWELL}", spread(added[DWELL], " ns"), "at most that",
              median(added[DWELL]) <= median(added[BPFTRACE]))
    yield Row("Miscounted, in those rounds", str(miscounted), "0", miscounted == 0)
    yield whole_stacks_row("in those rounds", shares)


def run(plan: Plan) -> Iterator[Row]:
    for kind in QUESTIONS:
        with contextlib.ExitStack() as stack:
            yield from compare(plan, kind, stack)
