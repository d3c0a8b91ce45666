"""What the system tests and the benchmarks share: the daemon, its profiles, things to profile."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = (CHECKOUT / os.environ.get("DWELL_BUILD", "build")).resolve()
# Another build of the program: that of a sanitizer, or of another clang.
VARIANT = os.environ.get("DWELL_VARIANT", "")
DWELL = BUILD / VARIANT / "dwell"
IS_SANITIZED = VARIANT in ("address", "thread")

IN_GUEST = "DWELL_GUEST" in os.environ
# An emulated CPU that must keep up with the real clock. In a paced guest the clock waits for it.
IS_SLOW = os.environ.get("DWELL_GUEST") == "real-time"
# How long to wait for something that should come at once. It only turns a hang into a failure.
PATIENCE_S = 240 if IS_SLOW else 90

MS = 1_000_000
SECOND = 1_000_000_000
