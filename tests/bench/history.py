"""How fast the history answers, and how much disk it takes."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from harness import BUILD
from harness.cgroup import Cgroup
from harness.daemon import Daemon, Request
from harness.programs import PROGRAMS

from .rounds import Plan
from .table import Row, spread

MB, GB, HOUR_S = 1 << 20, 1 << 30, 3600
MAX_MEMORY_MB = 256
SLOW_S = 5  # a query that takes longer is timed once


def _generate(host: str, directory: Path) -> tuple[int, list[int]]:
    """Returns the Unix time at which the history ends, and each hour's level, newest first."""
    command = BUILD / "generate_history", host, directory
    end, *levels = map(int, subprocess.check_output(command).split())
    shutil.rmtree(directory / "hour")
    return end, levels


def _size(directory: Path) -> int:
    return sum(file.stat().st_size for file in directory.glob("history.db*"))


def _time(dwell: Daemon, target: str, plan: Plan) -> list[float]:
    seconds = []
    for _ in range(max(1, plan.rounds // 2)):
        began = time.monotonic()
        reply = Request(dwell.port, target, SLOW_S * 10).reply()
        seconds.append(time.monotonic() - began)
        if reply.status != 200 or len(reply.body) < 1000:
            raise RuntimeError(f"{target} gave {reply.status}: {reply.body[:500]!r}")
        if seconds[-1] > SLOW_S:
            break
    return seconds


def _peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def run_day(plan: Plan) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, Cgroup() as nobody:
        directory = Path(name)
        end, _ = _generate("day", directory)
        yield Row("A generated day of 200 processes and 20,000 stacks, on disk",
                  f"{_size(directory) / MB:,.0f} MB")
        with Daemon("--cgroup", nobody.path, data_dir=directory) as dwell:
            def ask(route: str, hours: float) -> list[float]:
                # A minute short of the hour, so that the oldest chapter is read window by window.
                return _time(dwell, f"{route}from={end - int(hours * HOUR_S) + 60}&to={end}", plan)

            hour, tenth, day = (ask("/profile?", hours) for hours in (1, 2.4, 24))
            yield Row("Its last hour", spread(hour, " s", 2), "under 0.3 s", median(hour) < 0.3)
            yield Row("The whole day", spread(day, " s", 2), "under 2 s", median(day) < 2)
            ratio = median(day) / median(tenth)
            yield Row("The day against a tenth of it", f"{ratio:.1f} times", "at most 10 times",
                      ratio <= 10)
            for what, route in (("its waits", "/profile?type=offcpu&"), ("its stalls", "/stalls?"),
                                ("one process", "/profile?pid=999&")):
                yield Row(f"The whole day, {what}", spread(ask(route, 24), " s", 2))
            peak = (_peak_mb(dwell.pid) + _peak_mb(dwell.server_pid)
                    + dwell.metrics()['dwell_memory_bytes{part="kernel"}'] / MB)
            yield Row("Peak memory in those queries, with BPF maps", f"{peak:.0f} MB",
                      f"at most {MAX_MEMORY_MB} MB", peak <= MAX_MEMORY_MB)


def _detail(dwell: Daemon, hour: int) -> str:
    """What the replies show of the hour that starts then."""
    moment = dwell.get(f"/profile?from={hour + 1800}&to={hour + 1801}&format=folded")
    comments = " ".join(moment.headers.get_all("Dwell-Comment") or [])
    width = re.findall(r"Covers .*? \(([\d.]+) s\)", comments)
    lost = re.findall(r"--max-disk, some or all of this range lost (.*?)\.", comments)
    lines = dwell.get(f"/profile?from={hour}&to={hour + HOUR_S}&format=folded").body.count(b"\n")
    return (f"{float(width[0]):.0f} s windows, {lines:,} stacks; "
            f"lost {lost[0] if lost else 'nothing'}")


def run_week(plan: Plan) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, Cgroup() as nobody:
        directory = Path(name)
        end, levels = _generate("week", directory)
        size = _size(directory)
        with Daemon("--cgroup", nobody.path, data_dir=directory) as dwell:
            reach_s = end - dwell.metrics()["dwell_history_oldest_timestamp_seconds"]
            yield Row("A generated week of 64 CPUs and 20,000 threads",
                      f"{reach_s / HOUR_S:.0f} hours in {size / MB:,.0f} MB", "168 hours in 1 GB",
                      size <= GB and reach_s >= 7 * 24 * HOUR_S - 1)
            for level in sorted(set(levels)):
                first, count = levels.index(level), levels.count(level)
                yield Row(f"… an hour that is {first} to {first + count} hours old",
                          _detail(dwell, end - (first + count // 2 + 1) * HOUR_S))


def _perf_bytes_a_sample(directory: Path) -> float:
    """It copies 8 KB of stack whatever the program is, so one program will do."""
    output = directory / "perf.data"
    report = subprocess.run(
        ["/usr/bin/perf", "record", "-F", "99", "--call-graph", "dwarf", "--no-buildid-cache",
         "--no-bpf-event", "--output", output, "--", "xz"], input=os.urandom(2 * MB), check=True,
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr
    return output.stat().st_size / int(re.findall(rb"\((\d+) samples\)", report)[0])


def run_size(plan: Plan) -> Iterator[Row]:
    seconds = 2 * plan.busy_s
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as data, \
            Cgroup() as scope, Cgroup() as clients:
        programs = [kind(scope, clients, Path(work)) for kind in PROGRAMS.values()]
        with ThreadPoolExecutor(len(programs)) as pool:
            loads = [pool.submit(each.run, seconds + 2) for each in programs]
            with Daemon("--cgroup", scope.path, data_dir=Path(data)) as dwell:
                time.sleep(seconds)
                metrics = dwell.metrics()
            for load in loads:
                load.result()
        size, theirs = _size(Path(data)), _perf_bytes_a_sample(Path(work))

    samples = sum(value for key, value in metrics.items() if key.startswith("dwell_samples_total"))
    ours = size / samples
    yield Row(f"Disk for a sample of CPU or of a wait, {seconds} s of four real programs",
              f"{ours:.1f} bytes", "at most 40 bytes", ours <= 40)
    on_cpu = metrics['dwell_samples_total{state="running"}']
    yield Row("… with the whole file charged to the CPU samples", f"{size / on_cpu:.1f} bytes")
    yield Row("… against `perf record --call-graph dwarf`", f"1/{theirs / ours:,.0f}",
              "at most 1/200", theirs >= 200 * ours)
