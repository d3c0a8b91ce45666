"""Captures of events and calls."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE
from typing import TypeVar

from . import IS_SLOW, PATIENCE_S
from .cgroup import Cgroup
from .daemon import Daemon, Request
from .pprof import Profile
from .waiting import wait_until
from .workload import Truth, parse_truth, workload_path

Result = TypeVar("Result")

ALLOW = ("--allow-probes", "--no-auth")
# A probe's cost is measured by the clock, which runs on for an emulated or a starved CPU.
UNLIMITED = (*ALLOW, "--probe-budget", "100000%")


def private_copy(directory: Path, name: str = "probed") -> Path:
    """A probe goes on a file, and other tests may be running the original."""
    shutil.copy(workload_path("libprobed.so"), directory)
    return Path(shutil.copy(workload_path(name), directory))


def run_once(cgroup: Cgroup, program: Path, *scenes: str) -> Truth:
    """Runs a new process through one round, with no pause after its start."""
    process = cgroup.start(program, *scenes, stdin=PIPE, stdout=PIPE)
    output = process.communicate(b"0\n", PATIENCE_S)[0].decode()
    return parse_truth(output.partition("\n")[2])


def await_captures(daemon: Daemon, state: str, count: int) -> None:
    """The state is "probing" or "running"."""
    wait_until(lambda: daemon.metrics()[f"dwell_{state}_captures"] == count,
               f"{count} captures are {state}")


def begin(daemon: Daemon, query: str, seconds: int = 300) -> Request:
    """Returns once it counts, or has ended."""
    before = daemon.metrics()
    request = daemon.ask(seconds, query)

    def has_begun() -> bool:
        now = daemon.metrics()
        return request.is_answered() or (
            now["dwell_captures_total"] > before["dwell_captures_total"]
            and now["dwell_probing_captures"] == now["dwell_running_captures"])

    wait_until(has_begun, f"the capture of {query} has begun")
    return request


def capture_all(daemon: Daemon, queries: list[str],
                action: Callable[[], Result]) -> tuple[list[Profile], Result]:
    """Returns profiles that each hold all of the action, which is run again if it overruns."""
    for seconds in (4, 20, 90) if IS_SLOW else (len(queries), 6, 30):
        requests = [begin(daemon, query, seconds) for query in queries]
        result = action()
        end_ns = time.time_ns()
        profiles = [request.profile() for request in requests]
        if all(end_ns <= profile.end_ns for profile in profiles):
            return profiles, result
    raise RuntimeError(f"the action outlasted {[profile.comments for profile in profiles]}")


def capture(daemon: Daemon, query: str, action: Callable[[], Result]) -> tuple[Profile, Result]:
    [profile], result = capture_all(daemon, [query], action)
    return profile, result
