"""A CPU quota for a test's processes, by whichever version of cgroups has the controller."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from .cgroup import Cgroup

VERSION_1 = Path("/sys/fs/cgroup/cpu")
PERIOD_US = 100_000


@contextlib.contextmanager
def cpu_quota(cgroup: Cgroup, share: float) -> Iterator[None]:
    """Limits the processes that are in the cgroup now."""
    quota_us = round(share * PERIOD_US)
    if (cgroup.path / "cpu.max").exists():
        (cgroup.path / "cpu.max").write_text(f"{quota_us} {PERIOD_US}")
        yield
        (cgroup.path / "cpu.max").write_text("max")
        return
    limited = VERSION_1 / cgroup.path.name
    limited.mkdir()
    try:
        (limited / "cpu.cfs_quota_us").write_text(str(quota_us))
        for pid in cgroup.pids():
            (limited / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        for member in (limited / "cgroup.procs").read_text().split():
            (VERSION_1 / "cgroup.procs").write_text(member)
        limited.rmdir()
