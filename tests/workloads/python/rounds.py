"""The protocol of workload.h, and the interpreter's own account of a stack."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType

stacks: dict[str, list[tuple[str, str, int]]] = {}


def stack_of(frame: FrameType | None) -> list[tuple[str, str, int]]:
    """Root first."""
    found = []
    while frame:
        code = frame.f_code
        found.append((getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return found[::-1]


def serve(run_round: Callable[[float], str | None]) -> None:
    """Whenever it reports, `stacks` is in the file that the first argument names."""
    report = "ready"
    while True:
        Path(sys.argv[1]).write_text(json.dumps(stacks))
        print(report, flush=True)
        if not (line := sys.stdin.readline()):
            return
        report = run_round(float(line)) or "done=1"
