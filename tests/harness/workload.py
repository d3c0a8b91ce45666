"""Drives the programs of tests/workloads. workload.h describes their protocol."""

from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE

from . import BUILD, PATIENCE_S
from .cgroup import Cgroup
from .waiting import read_line

Truth = dict[str, int]


def workload_path(name: str) -> Path:
    return BUILD / "workloads" / name


def parse_truth(line: str) -> Truth:
    if not line:
        raise RuntimeError("the workload ended without a report")
    return {name: int(value) for name, value in (pair.split("=") for pair in line.split())}


def run_burst(cgroup: Cgroup, cpu_ms: int) -> Truth:
    """Runs a process from start to exit."""
    process = cgroup.start(workload_path("burst"), cpu_ms, stdout=PIPE)
    return parse_truth(process.communicate(timeout=PATIENCE_S)[0].decode())


class Workload:
    """It is ready for its first round when the constructor returns, and ends with its cgroup."""

    def __init__(self, cgroup: Cgroup, name: str, *arguments: object,
                 wrapper: Sequence[object] = ()) -> None:
        self.path = workload_path(name)
        process = cgroup.start(*wrapper, self.path, *arguments, stdin=PIPE, stdout=PIPE, bufsize=0)
        assert process.stdin and process.stdout
        self.pid = process.pid
        self._input, self._output = process.stdin, process.stdout
        self._round_s = 0.0
        if read_line(self._output) != "ready\n":
            raise RuntimeError(f"{name} did not start")

    def begin(self, seconds: float) -> None:
        self._round_s = seconds
        self._input.write(f"{seconds}\n".encode())

    def truth(self) -> Truth:
        return parse_truth(read_line(self._output, self._round_s + PATIENCE_S))

    def run(self, seconds: float) -> Truth:
        self.begin(seconds)
        return self.truth()

    def threads(self) -> dict[int, str]:
        return {int(task.name): (task / "comm").read_text().strip()
                for task in Path(f"/proc/{self.pid}/task").iterdir()}

    def is_asleep(self) -> bool:
        tasks = list(Path(f"/proc/{self.pid}/task").iterdir())
        try:
            return all("State:\tS" in (task / "status").read_text() for task in tasks)
        except (FileNotFoundError, ProcessLookupError):  # A thread has just ended.
            return False
