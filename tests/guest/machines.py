"""What differs between the guests of each architecture, which has Debian's name."""

import os
from dataclasses import dataclass
from pathlib import Path

BUILD = (Path(__file__).resolve().parents[2] / os.environ.get("DWELL_BUILD", "build")).resolve()


@dataclass(frozen=True)
class Machine:
    qemu: tuple[str, ...]
    kernel_arguments: str
    root: Path
    build: Path


MACHINES = {
    "amd64": Machine(
        # Five-level paging, protection keys, SMAP and copying by bytes are slow to emulate.
        qemu=("qemu-system-x86_64",
              "-cpu", "max,la57=off,pku=off,pks=off,smap=off,erms=off,fsrm=off"),
        # Emulation makes timers look broken, and the kernel would fall back to a far slower clock.
        kernel_arguments="console=ttyS0 no_timer_check tsc=reliable",
        root=Path("/"),
        build=BUILD,
    ),
    "arm64": Machine(
        # The standard's cipher for pointer authentication, and vectors, are slow to emulate.
        qemu=("qemu-system-aarch64", "-machine", "virt,gic-version=3",
              "-cpu", "max,pauth-impdef=on,sve=off,sme=off"),
        kernel_arguments="console=ttyAMA0",
        root=BUILD / "arm64/root",
        build=BUILD / "arm64",
    ),
}
