"""Sums that must be right. A crowd of threads sleeps throughout, so its time is known exactly."""

import itertools
from collections.abc import Callable, Iterator

from harness import MS
from harness.crowd import Crowd
from harness.daemon import Daemon, Request
from harness.pprof import Profile
from harness.receiver import Receiver, Series, read_otlp, read_pyroscope

READERS: dict[str, Callable[[bytes], Iterator[Series]]] = {"pyroscope": read_pyroscope,
                                                           "otlp": read_otlp}
CHECKED_QUERIES = ["/profile?type=wall&comm=crowd&" + span
                   for span in ("seconds=1", "last=5s", "last=1m", "last=1h")]
OTHER_QUERIES = ["/profile?last=1m&format=svg", "/profile?last=5m&type=offcpu&format=text",
                 "/profile?last=1m&type=wakers&format=folded", "/profile?last=1h&type=wall",
                 "/stalls", "/threads", "/metrics", "/api/v1/profile?type=wall",
                 "/api/v1/timeline", "/healthz"]


def ask_in_turn(dwell: Daemon, crowd: Crowd) -> Iterator[float]:
    """Makes one query for each item, and gives its error if it has a known answer, else 0."""
    for target in itertools.cycle(CHECKED_QUERIES + OTHER_QUERIES):
        request = Request(dwell.port, target)
        if target in CHECKED_QUERIES:
            yield crowd.error(request.profile())
        else:
            request.body()
            yield 0


class Pushes:
    """Checks what a receiver gets as it comes, and keeps only the sums."""

    def __init__(self, target: str, receiver: Receiver, crowd: Crowd) -> None:
        self.target, self._receiver, self._crowd = target, receiver, crowd
        self.covered_ns = self.seams = 0
        self.worst_error = 0.0
        self._end_ns = 0

    def take(self) -> None:
        while self._receiver.pushes:
            for series in READERS[self.target](self._receiver.pushes.pop(0).body):
                if "crowd" in series.labels.values():
                    self._add(series.profile)

    def _add(self, profile: Profile) -> None:
        if not any(kind.startswith("off") for kind in profile.sample_types):
            return
        self.worst_error = max(self.worst_error, self._crowd.error(profile))
        self.seams += bool(self._end_ns) and abs(profile.start_ns - self._end_ns) > 100 * MS
        self.covered_ns += profile.duration_ns
        self._end_ns = profile.end_ns
