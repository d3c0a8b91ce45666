"""Profiles an action whose length is not known beforehand, and runs it only once."""

import time
from collections.abc import Callable

from .daemon import LEAD_S, Daemon
from .pprof import Profile

SPANS_S = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60, 90, 120, 180, 300)


def watch(daemon: Daemon, action: Callable[[], object], query: str = "") -> Profile:
    """Asks for spans of many lengths at once, and returns the shortest that holds the action."""
    requests = [(span_s, daemon.ask(span_s, query)) for span_s in SPANS_S]
    try:
        time.sleep(LEAD_S)
        action()
        end_ns = time.time_ns()
        for span_s, request in requests:
            if span_s >= (end_ns - request.sent_ns) / 1e9:
                profile = request.profile()
                if profile.end_ns >= end_ns:
                    return profile
        raise TimeoutError(f"the action took more than {SPANS_S[-1]} s")
    finally:
        for _, request in requests:
            request.hang_up()
