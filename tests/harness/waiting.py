"""Waits that end in a failure with a reason, never in a hang."""

import os
import select
import time
from collections.abc import Callable
from typing import IO

from . import IN_GUEST, PATIENCE_S

# All emulated CPUs share one real one, so asking slows down what is waited for.
PAUSE_S = 0.1 if IN_GUEST else 0.02


def wait_until(is_so: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_S} s until {what}")
        time.sleep(PAUSE_S)


def read_line(pipe: IO[bytes], timeout_s: float = PATIENCE_S) -> str:
    """Returns "" at the end of the input. Takes nothing from the pipe beyond the line."""
    line = b""
    while not line.endswith(b"\n"):
        if not select.select([pipe], [], [], timeout_s)[0]:
            raise TimeoutError(f"no line came in {timeout_s} s")
        byte = os.read(pipe.fileno(), 1)
        if not byte:
            break
        line += byte
    return line.decode()
