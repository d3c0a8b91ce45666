"""A cgroup of one's own: the scope to give to dwell, and the way to end all that ran in it."""

import glob
import itertools
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from .waiting import wait_until

_serial_numbers = itertools.count()


def _hierarchy() -> Path:
    for line in Path("/proc/mounts").read_text().splitlines():
        _, path, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(path)
    raise RuntimeError("the tests need cgroup v2, and it is not mounted")


def name_of(pid: int) -> str:
    """Returns "" for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except (FileNotFoundError, ProcessLookupError):
        return ""


class Cgroup:
    def __init__(self, parent: "Cgroup | None" = None, name: str = "") -> None:
        name = name or f"dwell-test-{os.getpid()}-{next(_serial_numbers)}"
        self.path: Path = (parent.path if parent else _hierarchy()) / name
        self._children: list[subprocess.Popen[bytes]] = []
        self.path.mkdir()

    def __enter__(self) -> "Cgroup":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def start(self, *command: object, **options: Any) -> subprocess.Popen[bytes]:
        """Starts a command that is in the cgroup from its first instruction."""
        enter = ["/bin/sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self.path)]
        options.setdefault("stdin", subprocess.DEVNULL)
        self._children.append(subprocess.Popen(enter + list(map(str, command)), **options))
        return self._children[-1]

    def adopt(self, pid: int) -> None:
        (self.path / "cgroup.procs").write_text(str(pid))

    def pids(self) -> list[int]:
        return list(map(int, (self.path / "cgroup.procs").read_text().split()))

    def pids_named(self, name: str) -> list[int]:
        return [pid for pid in self.pids() if name_of(pid) == name]

    def only_child_of(self, parent: int) -> int:
        def is_child(pid: int) -> bool:
            try:
                return f"\nPPid:\t{parent}\n" in Path(f"/proc/{pid}/status").read_text()
            except (FileNotFoundError, ProcessLookupError):
                return False

        child, = filter(is_child, self.pids())
        return child

    def descriptors(self) -> list[dict[str, str]]:
        """The fdinfo of each descriptor that its processes hold, and that descriptor's `target`."""
        found = []
        for pid in self.pids():
            # Unlike Path.glob(), this bears with a process that ends meanwhile.
            for link in map(Path, glob.glob(f"/proc/{pid}/fd/*")):
                try:
                    info = Path(f"/proc/{pid}/fdinfo/{link.name}").read_text()
                    found.append({"target": str(link.readlink()),
                                  **dict(re.findall(r"^(\w+):[ \t]*(.*)$", info, re.MULTILINE))})
                except (FileNotFoundError, ProcessLookupError):
                    continue
        return found

    def cpu_ns(self) -> int:
        """User and system time by the kernel's own account, of ended processes too."""
        stat = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        return int(stat["usage_usec"]) * 1000

    def remove(self) -> None:
        """Kills every process in it first, and removes the cgroups that they have made."""
        (self.path / "cgroup.kill").write_text("1")
        while self._children:
            with self._children.pop() as child:
                child.kill()
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(),
                   f"{self.path} is empty")
        for directory, _, _ in os.walk(self.path, topdown=False):
            os.rmdir(directory)
