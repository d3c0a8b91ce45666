"""Single waits, as /stalls and /threads tell them."""

import json
from typing import Any

from .daemon import Daemon, Request
from .pprof import Profile

Wait = dict[str, Any]


def stalls(daemon: Daemon, query: str = "") -> list[Wait]:
    found: list[Wait] = json.loads(Request(daemon.port, f"/stalls?{query}").body())["stalls"]
    return found


def threads(daemon: Daemon, query: str = "") -> list[Wait]:
    found: list[Wait] = json.loads(Request(daemon.port, f"/threads?{query}").body())["threads"]
    return found


def share(profile: Profile, **labels: str | int) -> float:
    return profile.where(**labels).weight / profile.weight
