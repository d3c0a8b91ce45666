"""Prints the table of lines of each code object in some modules, and what the interpreter makes of
it: its minor version, first line and table in hex, and then offset:line for each line's start."""

from __future__ import annotations

import argparse
import dis
import sys
import tarfile
from pathlib import Path
from types import CodeType


def show(code: CodeType) -> None:
    if sys.version_info >= (3, 10):
        table = code.co_linetable
        starts = [(start, line or 0) for start, end, line in code.co_lines() if start < end]
    else:
        table, starts = code.co_lnotab, list(dis.findlinestarts(code))
    print(sys.version_info.minor, code.co_firstlineno, f"x{table.hex()}",
          *(f"{start}:{line}" for start, line in starts))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            show(constant)


for module in argparse, dis, tarfile:
    show(compile(Path(module.__file__ or "").read_bytes(), "", "exec"))
