"""The scripts of tests/workloads/python, and the Python frames of a stack."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from . import CHECKOUT
from .cgroup import Cgroup
from .pprof import Sample
from .workload import Workload

PYTHON = Path(os.environ.get("DWELL_PYTHON", "/usr/bin/python3"))
SCRIPTS = CHECKOUT / "tests" / "workloads" / "python"

Stack = tuple[tuple[str, str, int], ...]


def python_stack(sample: Sample) -> Stack:
    """Name, file and line, root first."""
    return tuple((frame.name, frame.source, frame.line) for frame in sample.frames
                 if frame.file == "[python]" and frame.source)


class Script(Workload):
    def __init__(self, cgroup: Cgroup, python: Path, name: str,
                 wrapper: Sequence[object] = ()) -> None:
        self._report = open(os.memfd_create(name))
        super().__init__(cgroup, str(SCRIPTS / name),
                         f"/proc/{os.getpid()}/fd/{self._report.fileno()}",
                         wrapper=(*wrapper, python))

    def stacks(self) -> dict[str, Stack]:
        """What the interpreter itself says."""
        self._report.seek(0)
        return {key: tuple((name, file, line) for name, file, line in stack)
                for key, stack in json.load(self._report).items()}

    def place_of(self, comment: str) -> tuple[str, int]:
        """The file and number of the one line that ends with this comment."""
        [number] = [number for number, line in enumerate(self.path.read_text().splitlines(), 1)
                    if line.endswith(f"# {comment}")]
        return str(self.path), number
