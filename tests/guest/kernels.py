"""Debian's kernels for guests: fetched with apt, and cut down to what a guest boots with."""

import fcntl
import lzma
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from archive import Archive, ArchiveError, ForeignArchive

# The generic flavour, because the cloud one has no 9p.
META_PACKAGES = {
    "6.1": "linux-image",
    "6.12": "linux-image-6.12",
}

# In the order of loading. A kernel may have some of them built in, or not at all.
MODULES = (
    "virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
    "netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "fuse", "overlay", "inet_diag", "tcp_diag",
)


def _download(archive: Archive, meta_package: str, series: str, directory: Path) -> Path:
    pattern = rf"Depends: (linux-image-{re.escape(series)}\.\S+)"
    match = re.search(pattern, archive.apt("apt-cache", "depends", meta_package))
    if not match:
        raise ArchiveError(f"apt offers no Linux {series} behind {meta_package}; "
                           "it needs Debian 12's sources, with the security suite")
    print(f"guest: fetching {match[1]}", file=sys.stderr)
    archive.apt("apt-get", "download", match[1], cwd=directory)
    return next(directory.glob("*.deb"))


def _download_current(architecture: str, series: str, scratch: Path) -> Path:
    meta_package = f"{META_PACKAGES[series]}-{architecture}"
    is_native = architecture == "amd64"
    archive = Archive() if is_native else ForeignArchive(architecture, scratch / "apt")
    try:
        return _download(archive, meta_package, series, scratch)
    except ArchiveError:
        # Debian withdraws superseded kernels, so old lists name files that are gone.
        if not archive.can_update():
            raise
        archive.update()
        return _download(archive, meta_package, series, scratch)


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
        raise ArchiveError(f"{package.name} holds no kernel")


def fetch(architecture: str, series: str, cache: Path) -> Path:
    """Returns a directory under `cache` with `vmlinuz`, and `modules/` that load in name order."""
    directory = cache / series
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / f"{series}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if directory.exists():
            return directory
        with tempfile.TemporaryDirectory(dir=cache) as name:
            scratch = Path(name)
            package = _download_current(architecture, series, scratch)
            _unpack(package, scratch / "kernel")
            shutil.move(scratch / "kernel", directory)
    return directory
