"""The other profilers, each confined to one process and checked to have recorded something."""

import contextlib
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import PATIENCE_S
from harness.cgroup import Cgroup
from harness.waiting import wait_until

SETTLE_S = 0.5


@contextlib.contextmanager
def _attached(hook: str, *command: object, evidence: bytes) -> Iterator[Cgroup]:
    """Runs a peer from when it holds a `hook` descriptor. Its output must hold `evidence`."""
    with Cgroup() as cgroup, tempfile.TemporaryFile() as output:
        peer = cgroup.start(*command, stdout=output, stderr=subprocess.STDOUT)
        wait_until(lambda: peer.poll() is not None or any(
            hook in each["target"] for each in cgroup.descriptors()), f"{command[0]} is attached")
        time.sleep(SETTLE_S)
        yield cgroup
        has_lasted = peer.poll() is None
        peer.send_signal(signal.SIGINT)
        peer.wait(PATIENCE_S)
        output.seek(0)
        text = output.read()
        if not has_lasted or evidence not in text:
            raise RuntimeError(f"{command[0]} recorded nothing:\n{text.decode()[-2000:]}")


@contextlib.contextmanager
def _offcputime(pid: int) -> Iterator[None]:
    with _attached("link", "/usr/sbin/offcputime", "--pid", pid, evidence=b"schedule"):
        yield


@contextlib.contextmanager
def perf(pid: int, *flags: str) -> Iterator[Cgroup]:
    with tempfile.TemporaryDirectory() as directory, _attached(
            "perf_event", "/usr/bin/perf", "record", *flags, "--pid", pid, "--no-buildid",
            "--no-bpf-event", "--output", Path(directory) / "perf.data",
            evidence=b"Captured") as cgroup:
        yield cgroup


def bpftrace(pid: int, script: str) -> contextlib.AbstractContextManager[Cgroup]:
    return _attached("perf_event", "/usr/bin/bpftrace", "-p", pid, "-e", script, evidence=b"@[")


Peer = Callable[[int], contextlib.AbstractContextManager[object]]

OFFCPUTIME = "`offcputime`"
PEERS: dict[str, Peer] = {
    OFFCPUTIME: _offcputime,
    "`perf record -g -e sched:sched_switch`":
        lambda pid: perf(pid, "-g", "-e", "sched:sched_switch"),
    "`perf record -F 99 --call-graph dwarf`":
        lambda pid: perf(pid, "-F", "99", "--call-graph", "dwarf"),
}
