"""Profiles an action that has no result."""

from collections.abc import Callable

from .daemon import Daemon
from .pprof import Profile


def watch(daemon: Daemon, action: Callable[[], object], query: str = "") -> Profile:
    return daemon.observe(action, query=query)[0]
