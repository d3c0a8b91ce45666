#!/usr/bin/python3
"""Unpacks Debian's arm64 packages into a directory, to compile against and to boot.

  arm64_root.py DIRECTORY PACKAGE...

No package's scripts run, so this does the little of their work that the tests rely on.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from archive import ArchiveError, ForeignArchive


def unpack(package: Path, root: Path) -> None:
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as dpkg:
        subprocess.run(["tar", "--extract", "--keep-directory-symlink", "--no-same-owner",
                        "--exclude=./usr/share/doc", "--exclude=./usr/share/locale",
                        "--exclude=./usr/share/man", "--directory", root],
                       stdin=dpkg.stdout, check=True)
    if dpkg.returncode:
        raise ArchiveError(f"{package.name} is damaged")


def make_links_relative(root: Path) -> None:
    """The linker follows them on the host, where an absolute one would leave the root."""
    for link in root.glob("usr/lib/*-linux-gnu/*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = (root / link.readlink().relative_to("/")).resolve()
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def configure(root: Path) -> None:
    for name in "passwd", "group":
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
    make_links_relative(root)
    # Bytecode is the same on every architecture, and an emulated CPU is slow to make it.
    for library in root.glob("usr/lib/python3*"):
        compileall.compile_dir(library, quiet=2, stripdir=str(root), prependdir="/")


def build(root: Path, packages: list[str]) -> None:
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        scratch = Path(name)
        archive = ForeignArchive("arm64", scratch / "apt")
        new_root = scratch / "root"
        for directory in "bin", "sbin", "lib":
            (new_root / "usr" / directory).mkdir(parents=True)
            (new_root / directory).symlink_to(f"usr/{directory}")
        archive.update()
        for package in archive.download_with_dependencies(packages):
            unpack(package, new_root)
        configure(new_root)
        shutil.rmtree(root, ignore_errors=True)
        new_root.rename(root)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        build(Path(sys.argv[1]).resolve(), sys.argv[2:])
    except ArchiveError as error:
        sys.exit(f"guest: {error}")
