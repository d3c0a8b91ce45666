#!/usr/bin/python3
"""Runs a command as root in a QEMU guest with one of Debian's kernels.

The guest sees the host's /usr and /etc, the checkout and the build directory, read-only and at
their own paths, and starts in the current directory. It has no network but loopback. The exit
status is the command's, or 125 if the guest failed, timed out, or its kernel logged a bug.

An arm64 guest has the /usr, /etc and build directory that `make arm64` makes instead.
"""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import kernels
from archive import ArchiveError
from machines import MACHINES, Machine

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
BUSYBOX = "/bin/busybox"
APPLETS = ("sh", "chmod", "cp", "hostname", "insmod", "ip", "ln", "mkdir", "mount", "reboot",
           "switch_root")
GUEST_FAILED = 125
KERNEL_ARGUMENTS = "quiet panic=-1 mitigations=off cryptomgr.notests"
KERNEL_BUG = re.compile(r"Kernel panic|BUG: (?!soft lockup)|Oops|general protection fault")


@dataclass
class Share:
    host: Path
    guest: Path
    is_writable: bool = False


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     usage="%(prog)s [OPTION...] KERNEL -- COMMAND...",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernel", choices=kernels.META_PACKAGES)
    parser.add_argument("--architecture", choices=MACHINES, default="amd64")
    clock = parser.add_mutually_exclusive_group()
    clock.add_argument("--cpus", type=int, default=2)
    clock.add_argument("--paced", action="store_true",
                       help="have one CPU, whose clock takes 2 ns for each instruction")
    parser.add_argument("--memory", type=int, default=1024, metavar="MB")
    parser.add_argument("--timeout", type=float, default=900, metavar="SECONDS")
    parser.add_argument("--share", type=Path, action="append", default=[], metavar="DIR",
                        help="show one more directory, read-only")
    parser.add_argument("--writable", type=Path, action="append", default=[], metavar="DIR",
                        help="show one more directory, for results")
    parser.add_argument("--console", action="store_true", help="print the kernel's log at the end")

    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:split])
    arguments.machine = MACHINES[arguments.architecture]
    arguments.command = words[split + 1:]
    if not arguments.command:
        parser.error("give a command after --")
    return arguments


def list_shares(arguments: argparse.Namespace, exchange: Path) -> list[Share]:
    shares = [Share(exchange, Path("/exchange"), is_writable=True)]
    system = {Path("/usr"), Path("/etc")}
    read_only = {*system, CHECKOUT, arguments.machine.build}
    read_only.update(path.resolve() for path in arguments.share)
    shares += [Share(arguments.machine.root / path.name if path in system else path, path)
               for path in sorted(read_only) if read_only.isdisjoint(path.parents)]
    return shares + [Share(path.resolve(), path.resolve(), True) for path in arguments.writable]


def write_command(arguments: argparse.Namespace, path: Path) -> None:
    environment = [
        "PATH=/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8", "PYTHONUNBUFFERED=1",
        *(f"{name}={value}" for name, value in os.environ.items() if name.startswith("DWELL_")),
        f"DWELL_BUILD={arguments.machine.build}",
        f"DWELL_GUEST={'paced' if arguments.paced else 'real-time'}",
        f"DWELL_VARIANT={os.environ.get('DWELL_VARIANT', '')}",
    ]
    path.write_text(f"cd {shlex.quote(os.getcwd())} 2>/dev/null || cd {shlex.quote(str(CHECKOUT))}"
                    f"\nexec /usr/bin/env -i {shlex.join(environment + arguments.command)}\n")


def write_initramfs(machine: Machine, kernel: Path, shares: list[Share], scratch: Path) -> Path:
    root = scratch / "initramfs"
    shutil.copytree(kernel / "modules", root / "modules")
    (root / "busybox").mkdir()
    shutil.copy(machine.root / "bin/busybox", root / "busybox")
    for applet in APPLETS:
        (root / "busybox" / applet).symlink_to("busybox")
    shutil.copy(HERE / "init.sh", root / "init")
    (root / "init").chmod(0o755)
    (root / "shares").write_text("".join(
        f"share{index} {'rw' if share.is_writable else 'ro,cache=loose'} {share.guest}\n"
        for index, share in enumerate(shares)))

    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    image = scratch / "initramfs.cpio"
    image.write_bytes(subprocess.run([BUSYBOX, "cpio", "-o", "-H", "newc"], cwd=root, check=True,
                                     input=names.encode(), capture_output=True).stdout)
    return image


def qemu_command(arguments: argparse.Namespace, kernel: Path, shares: list[Share],
                 scratch: Path) -> list[str]:
    machine = arguments.machine
    command = [
        # With a thread for each CPU, QEMU 7.2 crashes when the kernel patches a tracepoint.
        *machine.qemu, "-accel", "tcg,thread=single",
        # While it counts instructions, QEMU 7.2 starves a second CPU.
        *(("-icount", "shift=1") if arguments.paced else ("-smp", str(arguments.cpus))),
        "-m", str(arguments.memory),
        "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot",
        "-serial", f"file:{scratch / 'console'}",
        "-kernel", str(kernel / "vmlinuz"),
        "-initrd", str(write_initramfs(machine, kernel, shares, scratch)),
        "-append", f"{KERNEL_ARGUMENTS} {machine.kernel_arguments}",
    ]
    for index, share in enumerate(shares):
        path = str(share.host).replace(",", ",,")
        command += ["-virtfs", f"local,path={path},mount_tag=share{index},security_model=none,"
                    f"multidevs=remap,readonly={'off' if share.is_writable else 'on'}"]
    return command


def relay_output(qemu: subprocess.Popen[bytes], exchange: Path, timeout_s: float) -> None:
    """Copies the command's output to ours until the guest ends or its time is up."""
    deadline = time.monotonic() + timeout_s
    with open(exchange / "stdout", "rb") as stdout, open(exchange / "stderr", "rb") as stderr:
        is_running = True
        while is_running and time.monotonic() < deadline:
            time.sleep(0.1)
            is_running = qemu.poll() is None
            for source, sink in (stdout, sys.stdout.buffer), (stderr, sys.stderr.buffer):
                sink.write(source.read())
                sink.flush()


def run(arguments: argparse.Namespace, scratch: Path) -> int:
    build = arguments.machine.build
    kernel = kernels.fetch(arguments.architecture, arguments.kernel, build / "guest")
    exchange = scratch / "exchange"
    exchange.mkdir()
    for path in exchange / "stdout", exchange / "stderr", exchange / "status", scratch / "console":
        path.touch()
    write_command(arguments, exchange / "command")

    command = qemu_command(arguments, kernel, list_shares(arguments, exchange), scratch)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as qemu:
        try:
            relay_output(qemu, exchange, arguments.timeout)
            has_timed_out = qemu.poll() is None
        finally:
            qemu.kill()

    console = (scratch / "console").read_text(errors="replace")
    status = (exchange / "status").read_text()
    if has_timed_out:
        trouble = f"no result after {arguments.timeout:g} s"
    elif KERNEL_BUG.search(console):
        trouble = "the kernel logged a bug"
    else:
        trouble = "" if status else "it stopped before the command ended"
    if trouble or arguments.console:
        sys.stderr.write(console)
    if trouble:
        print(f"guest: Linux {arguments.kernel}: {trouble}", file=sys.stderr)
        return GUEST_FAILED
    return int(status)


def main() -> int:
    arguments = parse_arguments()
    # Leave by an exception, so that QEMU and the scratch directory go too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory(prefix="dwell-guest-") as scratch:
            return run(arguments, Path(scratch))
    except (ArchiveError, OSError) as error:
        print(f"guest: {error}", file=sys.stderr)
        return GUEST_FAILED


if __name__ == "__main__":
    sys.exit(main())
