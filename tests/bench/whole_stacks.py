"""The share of stacks that reach the entry point: dwell and perf watch the same run."""

import signal
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PATIENCE_S
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.programs import PROGRAMS, Program
from harness.roots import whole_share
from harness.watching import watch

from . import perf_stacks
from .compilers import Gcc, Llc
from .rounds import Plan
from .table import Row, spread, whole_stacks_row

LOADS: dict[str, type[Program]] = {**PROGRAMS, "llc": Llc, "gcc": Gcc}


def _run_under_perf(program: Program, seconds: int, data: Path) -> None:
    """perf does best when it attaches to a program that runs already. A build it has to start."""
    record = (*perf_stacks.RECORD, "--output", data)
    if isinstance(program, Gcc):
        program.build(seconds, (*record, "--"))
        return
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(program.run, seconds + 2)
        time.sleep(1)
        perf = program.clients.start(*record, "--pid", ",".join(map(str, program.cgroup.pids())))
        load.result()
    perf.send_signal(signal.SIGINT)
    perf.wait(PATIENCE_S)


def _measure(kind: type[Program], seconds: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as directory, Cgroup() as scope, Cgroup() as others:
        data = Path(directory) / "perf.data"
        program = kind(scope, others, Path(directory))
        with Daemon("--cgroup", scope.path) as dwell:
            ours = watch(dwell, lambda: _run_under_perf(program, seconds, data))
        theirs = perf_stacks.parse(perf_stacks.script(others, data, "--no-inline"))
    comm = kind.executable.name
    return whole_share(ours.where(comm=comm)), whole_share(theirs.where(comm=comm))


def run(plan: Plan) -> Iterator[Row]:
    for name, kind in LOADS.items():
        shares = [_measure(kind, 2 * plan.round_s) for _ in range(max(1, plan.rounds // 3))]
        yield whole_stacks_row(f"{name} alone", [ours for ours, _ in shares])
        yield Row("… by `perf record --call-graph dwarf` in the same runs",
                  spread([100 * theirs for _, theirs in shares], "%", 2))
