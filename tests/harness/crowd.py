"""Threads that sleep for ever, so that their time in any range is known exactly."""

from . import MS
from .cgroup import Cgroup
from .daemon import Daemon
from .pprof import Profile
from .waiting import wait_until
from .workload import Workload


class Crowd:
    """Comes before the daemon, which then goes to `meet`."""

    def __init__(self, scope: Cgroup, threads: int) -> None:
        self._threads = threads
        self._origin_ns = self._unseen_ns = 0
        wait_until(Workload(scope, "crowd", threads - 1).is_asleep, "the crowd sleeps")

    def meet(self, dwell: Daemon) -> None:
        """Waits count from when dwell first sees them, a moment into its first window."""
        first = dwell.recall("last=1h&type=wall&comm=crowd")
        self._origin_ns = first.start_ns
        self._unseen_ns = self._threads * first.duration_ns - first.weight

    def error(self, profile: Profile) -> float:
        """The share by which a profile of the crowd alone is off."""
        unseen_ns = self._unseen_ns if profile.start_ns < self._origin_ns + MS else 0
        return abs((profile.weight + unseen_ns) / (self._threads * profile.duration_ns) - 1)
