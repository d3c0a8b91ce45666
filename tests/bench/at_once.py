"""Whole stacks while seven large programs run at once, under a daemon with default flags.

The daemon has never seen them, and the profile includes their start.
"""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.memory import PeakMemory
from harness.pprof import Profile, Sample
from harness.programs import Postgres, Program
from harness.roots import broken, whole_share
from harness.watching import watch

from .large_programs import Chromium, Clang, MariaDb, Node, Numpy, Rustc
from .rounds import Plan
from .table import Row

LOADS: dict[str, type[Program]] = {
    "chromium": Chromium, "node": Node, "clang++": Clang, "rustc": Rustc, "MariaDB": MariaDb,
    "PostgreSQL": Postgres, "numpy": Numpy,
}
MB = 1 << 20


def _ends_in_generated_code(sample: Sample) -> bool:
    """Whether the last frame that the walk found belongs to no file."""
    return sample.names[:2] == ["[truncated]", "[anon]"]


def _whole_row(name: str, profile: Profile) -> Row:
    native = profile.keep(lambda sample: not _ends_in_generated_code(sample))
    share = whole_share(native)
    if share < 0.99:
        print(f"Not whole, of {name}: {broken(native)!r}", file=sys.stderr)
    return Row(f"Whole native stacks, {name}",
               f"{share:.2%} of {native.count:,} samples; {profile.count - native.count:,} more "
               "end in generated code", "at least 99%", share >= 0.99)


def _run_all(programs: list[Program], seconds: int) -> None:
    with ThreadPoolExecutor(len(programs)) as pool:
        for load in [pool.submit(each.run, seconds) for each in programs]:
            load.result()


def run(plan: Plan) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scope, clients = stack.enter_context(Cgroup()), stack.enter_context(Cgroup())
        programs = {name: kind(scope, clients, directory) for name, kind in LOADS.items()}
        dwell = stack.enter_context(Daemon("--cgroup", scope.path))
        with PeakMemory(dwell) as memory:
            profile = watch(dwell, lambda: _run_all(list(programs.values()), 2 * plan.busy_s))
        metrics = dwell.metrics()

    for name, program in programs.items():
        yield _whole_row(name, profile.where(comm=program.executable.name))
    yield _whole_row("all seven", profile)
    tables_bytes = metrics['dwell_map_used_bytes{map="tables"}']
    yield Row("Their tables", f"{tables_bytes / MB:.0f} MB")
    yield Row("dwell's peak memory meanwhile", f"{memory.peak.total / MB:.0f} MB", "256 MB",
              memory.peak.total <= 256 * MB)
