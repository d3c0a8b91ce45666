"""The load: processes, threads and libraries that come and go, and are never the same twice."""

from pathlib import Path

from harness.cgroup import Cgroup
from harness.stacks import PROGRAMS, Template, run
from harness.workload import workload_path

PROCESSES = 25
THREADS = 200
LIBRARIES = "libplugin.so", "libplugin-wide.so"


class Churn:
    def __init__(self, scope: Cgroup, directory: Path) -> None:
        self.beats = 0
        self._scope, self._directory = scope, directory
        self._templates = list(map(Template, LIBRARIES))

    def beat(self) -> None:
        """Takes about a fifth of a second of CPU time."""
        self.beats += 1
        run(self._scope, PROGRAMS / "spawner", PROCESSES, PROGRAMS / "marked", 2)
        run(self._scope, workload_path("storm"), THREADS)
        libraries = [template.write(self._directory / f"lib{self.beats}-{index}.so",
                                    f"f{self.beats}_{index}")
                     for index, template in enumerate(self._templates)]
        run(self._scope, PROGRAMS / "plugin_host", 2, 20, *libraries)
        for library in libraries:
            library.unlink()

    def __str__(self) -> str:
        return (f"{self.beats * PROCESSES:,} processes, {self.beats * THREADS:,} threads and "
                f"{self.beats * len(LIBRARIES):,} libraries")
