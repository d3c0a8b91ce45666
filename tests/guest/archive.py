"""Debian's packages, fetched from this machine's apt sources and never installed."""

import os
import shutil
import subprocess
from pathlib import Path


class ArchiveError(Exception):
    """A package could not be had."""


class Archive:
    """The packages of this machine's own architecture, by its own lists."""

    def __init__(self) -> None:
        self.options: list[str] = []

    def apt(self, program: str, *arguments: str, cwd: Path | None = None) -> str:
        result = subprocess.run([program, *self.options, *arguments], cwd=cwd, capture_output=True,
                                text=True, env={**os.environ, "LC_ALL": "C"})
        if result.returncode:
            raise ArchiveError(f"{program} {' '.join(arguments)} failed: {result.stderr.strip()}")
        return result.stdout

    def can_update(self) -> bool:
        return os.geteuid() == 0

    def update(self) -> None:
        self.apt("apt-get", "update")


class ForeignArchive(Archive):
    """Another architecture's packages. Its lists are its own, and say that nothing is installed."""

    def __init__(self, architecture: str, state: Path) -> None:
        self._downloads = state / "archives"
        for directory in state / "lists", self._downloads:
            (directory / "partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": architecture, "APT::Architectures": architecture,
            "APT::Install-Recommends": "false", "Acquire::Languages": "none",
            "Dir::State": state, "Dir::State::status": state / "status", "Dir::Cache": state,
        }
        # The machine's hooks would clean and refresh the machine's own caches.
        (state / "apt.conf").write_text("#clear APT::Update;\n")
        self.options = [f"--config-file={state / 'apt.conf'}",
                        *(f"--option={name}={value}" for name, value in settings.items())]

    def can_update(self) -> bool:
        return True

    def download_with_dependencies(self, packages: list[str]) -> list[Path]:
        shutil.rmtree(self._downloads)
        (self._downloads / "partial").mkdir(parents=True)
        self.apt("apt-get", "install", "--download-only", "--yes", *packages)
        return sorted(self._downloads.glob("*.deb"))
