"""Debian's kernels for guests: fetched with apt, and cut down to what a guest boots with."""

import fcntl
import lzma
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

# The generic flavour, because the cloud one has no 9p.
META_PACKAGES = {
    "6.1": "linux-image-amd64",
    "6.12": "linux-image-6.12-amd64",
}

# In the order of loading. A kernel may have some of them built in, or not at all.
MODULES = (
    "virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
    "netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "fuse", "overlay",
)


class KernelError(Exception):
    """A kernel could not be had."""


def _apt(*command: str, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True,
                            env={**os.environ, "LC_ALL": "C"})
    if result.returncode:
        raise KernelError(f"{' '.join(command)} failed: {result.stderr.strip()}")
    return result.stdout


def _download(series: str, directory: Path) -> Path:
    meta_package = META_PACKAGES[series]
    pattern = rf"Depends: (linux-image-{re.escape(series)}\.\S+)"
    match = re.search(pattern, _apt("apt-cache", "depends", meta_package))
    if not match:
        raise KernelError(f"apt offers no Linux {series} behind {meta_package}; "
                          "it needs Debian 12's sources, with the security suite")
    print(f"guest: fetching {match[1]}", file=sys.stderr)
    _apt("apt-get", "download", match[1], cwd=directory)
    return next(directory.glob("*.deb"))


def _unpack(package: Path, directory: Path) -> None:
    (directory / "modules").mkdir(parents=True)
    command = ["dpkg-deb", "--fsys-tarfile", str(package)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as dpkg, \
            tarfile.open(fileobj=dpkg.stdout, mode="r|") as archive:
        for member in archive:
            name = Path(member.name).name
            module, is_module, compression = name.partition(".ko")
            if name.startswith("vmlinuz-"):
                target = directory / "vmlinuz"
            elif is_module and module in MODULES:
                target = directory / "modules" / f"{MODULES.index(module):02}-{module}.ko"
            else:
                continue
            source = archive.extractfile(member)
            if source:
                data = source.read()
                target.write_bytes(lzma.decompress(data) if compression == ".xz" else data)
    if not (directory / "vmlinuz").exists():
        raise KernelError(f"{package.name} holds no kernel")


def fetch(series: str, cache: Path) -> Path:
    """Returns a directory under `cache` with `vmlinuz`, and `modules/` that load in name order."""
    directory = cache / series
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / f"{series}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if directory.exists():
            return directory
        with tempfile.TemporaryDirectory(dir=cache) as name:
            scratch = Path(name)
            try:
                package = _download(series, scratch)
            except KernelError:
                # Debian withdraws superseded kernels, so old lists name files that are gone.
                if os.geteuid():
                    raise
                _apt("apt-get", "update")
                package = _download(series, scratch)
            _unpack(package, scratch / "kernel")
            shutil.move(scratch / "kernel", directory)
    return directory
