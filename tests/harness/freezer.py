"""Freezes a test's processes, by each version of cgroups that the kernel has a freezer for."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from . import IN_GUEST
from .cgroup import Cgroup
from .waiting import wait_until

VERSION_1 = Path("/run/freezer" if IN_GUEST else "/sys/fs/cgroup/freezer")


@contextlib.contextmanager
def frozen_by_version_2(cgroup: Cgroup) -> Iterator[None]:
    (cgroup.path / "cgroup.freeze").write_text("1")
    try:
        wait_until(lambda: "frozen 1" in (cgroup.path / "cgroup.events").read_text(),
                   "the cgroup is frozen")
        yield
    finally:
        (cgroup.path / "cgroup.freeze").write_text("0")


def _move_all(source: Path, target: Path) -> None:
    for pid in (source / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            (target / "cgroup.procs").write_text(pid)


@contextlib.contextmanager
def frozen_by_version_1(cgroup: Cgroup) -> Iterator[None]:
    if not VERSION_1.exists():
        subprocess.run(["mount", "--mkdir", "-t", "cgroup", "-o", "freezer", "none", VERSION_1],
                       check=True)
    own = VERSION_1 / cgroup.path.name
    own.mkdir()

    def freeze() -> bool:
        """A process may fork while it is being moved."""
        _move_all(cgroup.path, own)
        (own / "freezer.state").write_text("FROZEN")
        members = set(map(int, (own / "cgroup.procs").read_text().split()))
        return (own / "freezer.state").read_text() == "FROZEN\n" and members >= set(cgroup.pids())

    def leave() -> bool:
        _move_all(own, VERSION_1)
        with contextlib.suppress(OSError):
            own.rmdir()
        return not own.exists()

    try:
        wait_until(freeze, "the cgroup is frozen")
        yield
    finally:
        (own / "freezer.state").write_text("THAWED")
        wait_until(leave, "the freezer's cgroup is gone")


FREEZERS = {"v2": frozen_by_version_2}
# Most hosts have dropped version 1. The guests' kernels have it.
if IN_GUEST or VERSION_1.exists():
    FREEZERS["v1"] = frozen_by_version_1
