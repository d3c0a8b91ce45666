"""Runs dwell under churn, queries and pushes. Exits with 1 unless it stays flat and right."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.table import Row, print_row
from harness import SECOND
from harness.cgroup import Cgroup
from harness.crowd import Crowd
from harness.daemon import Daemon
from harness.memory import measure_memory, private_bytes
from harness.receiver import Receiver
from harness.waiting import wait_until

from .churn import Churn
from .totals import READERS, Pushes, ask_in_turn

MB = 1 << 20
# Enough samples that chance moves a minute's CPU time by under 2%.
FREQUENCY_HZ = 499
# Stacks, files and modules are remembered for this long after their last use.
WARM_UP_S = 150


@dataclass
class Reading:
    time_s: float
    memory_bytes: int
    private_bytes: int
    descriptors: int


class Soak:
    def __init__(self, stack: contextlib.ExitStack, seconds: int) -> None:
        enter = stack.enter_context
        self.seconds = seconds
        self.scope = enter(Cgroup())
        self.churn = Churn(self.scope, Path(enter(tempfile.TemporaryDirectory())))
        self.crowd = Crowd(self.scope, 100)
        receivers = {target: enter(Receiver()) for target in READERS}
        # The history must fill and begin to drop its oldest part, as it does after a week.
        self.dwell = enter(Daemon(
            "--cgroup", self.scope.path, "--frequency", FREQUENCY_HZ,
            "--retention", f"{max(80, seconds // 5)}s",
            *(f"--{target}-url={receiver.url}" for target, receiver in receivers.items())))
        self.crowd.meet(self.dwell)
        self.pushes = [Pushes(*each, self.crowd) for each in receivers.items()]
        self.cpu_before_ns = self.scope.cpu_ns()
        self.started_s = time.monotonic()
        self.readings: list[Reading] = []

    def beats(self) -> Iterator[float]:
        """Gives the time since the start once a second, or less often if the caller is slow."""
        while (elapsed_s := time.monotonic() - self.started_s) < self.seconds:
            yield elapsed_s
            time.sleep(max(0, self.started_s + elapsed_s + 1 - time.monotonic()))

    def run(self) -> Iterator[Row]:
        with ThreadPoolExecutor() as pool:
            queries = zip(self.beats(), ask_in_turn(self.dwell, self.crowd))
            errors = pool.submit(lambda: [error for _, error in queries])
            for elapsed_s in self.beats():
                self._read(elapsed_s)
                self.churn.beat()
                if errors.done():
                    break
        yield Row("Load", f"{self.churn}; {len(errors.result()):,} queries")
        yield from self._judge_growth()
        yield at_most("Worst error of a query", 100 * max(errors.result()), 0.1, "%")
        yield from self._judge_totals()
        yield from self._judge_pushes()

    def _read(self, elapsed_s: float) -> None:
        reading = Reading(elapsed_s, measure_memory(self.dwell.cgroup).total,
                          private_bytes(self.dwell),
                          len(os.listdir(f"/proc/{self.dwell.pid}/fd")))
        if self.readings and elapsed_s // 60 > self.readings[-1].time_s // 60:
            least_bytes = min(each.private_bytes for each in self.readings
                              if each.time_s > elapsed_s - 60)
            print(f"{elapsed_s // 60:3.0f} min: {self.churn}; {reading.descriptors} descriptors; "
                  f"heap and maps down to {least_bytes / MB:.1f} MB", file=sys.stderr)
        self.readings.append(reading)
        for pushes in self.pushes:
            pushes.take()

    def _judge_growth(self) -> Iterator[Row]:
        """A query or a worker raises the peaks for a moment. Only a leak raises the troughs."""
        def in_third(index: int) -> list[Reading]:
            return self.readings[len(self.readings) * index // 3:][:len(self.readings) // 3]

        def growth(field: str) -> int:
            middle, last = (min(getattr(each, field) for each in in_third(i)) for i in (1, 2))
            return int(last - middle)

        is_warm = self.seconds / 3 >= WARM_UP_S
        yield at_most("Peak memory", max(each.memory_bytes for each in self.readings) / MB,
                      256, " MB")
        yield at_most("Growth of memory", growth("private_bytes") / MB, 1 if is_warm else 16,
                      " MB")
        yield at_most("Growth of descriptors", growth("descriptors"), 8 if is_warm else 24, "")

    def _judge_totals(self) -> Iterator[Row]:
        self.dwell.profile(1)
        metrics = self.dwell.metrics()

        def total(name: str) -> float:
            return sum(value for series, value in metrics.items() if series.startswith(name + "{"))

        cpu_s = (self.scope.cpu_ns() - self.cpu_before_ns) / SECOND
        profiled_s = metrics['dwell_profiled_seconds_total{state="running"}']
        yield at_most(f"Error of CPU time, against the kernel's {cpu_s:.0f} s",
                      100 * abs(profiled_s / cpu_s - 1), 15, "%")
        yield at_most("Time under [lost]", 100 * total("dwell_lost_seconds_total")
                      / total("dwell_profiled_seconds_total"), 1, "%")

    def _judge_pushes(self) -> Iterator[Row]:
        for pushes in self.pushes:
            def is_whole() -> bool:
                pushes.take()
                return pushes.covered_ns >= self.seconds * SECOND

            wait_until(is_whole, f"the whole run has been pushed to {pushes.target}")
            yield at_most(f"Worst error of a push to {pushes.target}", 100 * pushes.worst_error,
                          0.1, "%")
            yield at_most("Gaps and overlaps between them", pushes.seams, 0, "")


def at_most(measure: str, value: float, limit: float, unit: str) -> Row:
    return Row(measure, f"{round(value, 3):g}{unit}", f"at most {limit}{unit}", value <= limit)


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("seconds", type=int)
    seconds = parser.parse_args().seconds
    if seconds < 60:
        parser.error("SOAK_SECONDS must be at least 60")
    if os.geteuid():
        parser.error("the soak needs root")
    missed = 0
    with contextlib.ExitStack() as stack:
        for index, row in enumerate(Soak(stack, seconds).run()):
            if not index:
                print("| Measure | Result | Limit | Met |\n|---|---|---|---|")
            print_row(row)
            missed += row.is_met is False
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
