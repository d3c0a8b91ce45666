"""Code and processes that are gone before anybody asks for their names."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import rounds

SOURCE = "def {}():\n{}    for _ in range(20000): pass"
BRIEF = """
import time
def brief():
    while time.process_time() < deadline: sum(range(1000))
deadline = time.process_time() + 0.01
brief()
"""


def even(function: Callable[[], None]) -> None:
    function()


def odd(function: Callable[[], None]) -> None:
    function()


def run_generated(number: int) -> None:
    """All are of one size, so they take each other's addresses. Each differs from the one before in
    only its name, its file or its line, and the caller tells which of the two it should have."""
    parity, field = number % 2, number // 2 % 3
    name = f"made_{field}_{parity * (field == 0)}"
    scope: dict[str, Any] = {}
    exec(compile(SOURCE.format(name, "\n" * parity * (field == 2)),
                 f"made_{parity * (field == 1)}.py", "exec"), scope)
    (odd if parity else even)(scope.pop(name))


def forked() -> None:
    deadline = time.process_time() + 0.004
    while time.process_time() < deadline:
        sum(range(1000))


def run_round(seconds: float) -> None:
    deadline, number = time.thread_time() + seconds, 0
    while time.thread_time() < deadline:
        run_generated(number := number + 1)
    for _ in range(20):
        if not os.fork():
            forked()
            os._exit(0)
        os.wait()
    for _ in range(5):
        subprocess.run([sys.executable, "-S", "-c", BRIEF], check=True)


rounds.serve(run_round)
