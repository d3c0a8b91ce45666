"""The programs of tests/workloads/stacks, and assertions about exact stacks."""

import hashlib
import platform
import re
import struct
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

from . import BUILD, CHECKOUT, PATIENCE_S
from .cgroup import Cgroup
from .daemon import Daemon
from .pprof import Frame, Profile, Sample
from .waiting import wait_until
from .watching import watch
from .workload import Workload

PROGRAMS = BUILD / "workloads" / "stacks"
SOURCES = CHECKOUT / "tests" / "workloads" / "stacks"

MAIN = "_start;__libc_start_main;__libc_start_call_main;main"
THREAD = f"{'thread_start' if platform.machine() == 'aarch64' else 'clone3'};start_thread"
# The inline functions of workload.h. They are frames only where there is DWARF.
SPINNERS = {"burn", "burn_until", "burn_until_cpu", "burn_cpu"}
# Where a workload talks with the test, and where a process is loaded and ends.
ASIDES = {"printf", "await_round", "await_cpu_deadline", "report_pid", "execve", "load_elf_binary",
          "exit", "do_exit"}
MARK = b"marked_function"
MIN_SAMPLES = 10
BUILD_ID_NOTE = struct.pack("<III4s", 4, 20, 3, b"GNU")


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE,
                          text=True).stdout


def run(cgroup: Cgroup, *command: object) -> None:
    if status := cgroup.start(*command).wait(4 * PATIENCE_S):
        raise RuntimeError(f"{' '.join(map(str, command))} exited with {status}")


def run_together(daemon: Daemon, workloads: Iterable[Workload], seconds: float,
                 query: str = "") -> Profile:
    """Profiles one round of each."""
    started = list(workloads)

    def run_round() -> None:
        for workload in started:
            workload.begin(seconds)
        for workload in started:
            workload.truth()

    return watch(daemon, run_round, query)


def run_until_named(daemon: Daemon, workloads: list[Workload], seconds: float, names: list[str],
                    query: str = "") -> list[Profile]:
    """Profiles rounds until one has all these names, and then one more. A profile does not wait
    for a download, or for debug information that an emulated CPU takes seconds to read."""
    profiles: list[Profile] = []

    def is_named() -> bool:
        profiles.append(run_together(daemon, workloads, seconds, query))
        if all(profiles[-1].under(name).samples for name in names):
            return True
        time.sleep(0.5)  # leaves the CPU to dwell
        return False

    wait_until(is_named, f"a profile has {names}")
    return [*profiles, run_together(daemon, workloads, seconds, query)]


def await_tables(daemon: Daemon) -> None:
    """An emulated CPU can take longer to build them than a window waits."""
    wait_until(lambda: not daemon.glance(0.3, "type=offcpu&state=blocked").under("[truncated]")
               .samples, "the unwind tables are built")


def build_id_of(path: Path) -> str:
    return Path(path).read_bytes().partition(BUILD_ID_NOTE)[2][:20].hex()


def symbols_of(path: Path) -> dict[str, range]:
    rows = map(str.split, output_of("nm", "--print-size", "--defined-only", path).splitlines())
    return {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
            for row in rows if len(row) == 4}


def line_of(source: Path, comment: str) -> int:
    """The number of the one line that has this comment."""
    [number] = [number for number, line in enumerate(source.read_text().splitlines(), 1)
                if re.search(rf"/[*/] {re.escape(comment)}", line)]
    return number


class Template:
    """Makes different programs from one without a compiler: each has its own name for
    marked_function, and its own build ID. A name from the wrong file cannot pass for right."""

    def __init__(self, name: str) -> None:
        self._bytes = (PROGRAMS / name).read_bytes()
        self._build_id = bytes.fromhex(build_id_of(PROGRAMS / name))

    def write(self, path: Path, function: str) -> Path:
        if len(function) > len(MARK):
            raise ValueError(f"{function} does not fit in the place of {MARK.decode()}")
        build_id = hashlib.sha1(self._build_id + function.encode()).digest()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self._bytes.replace(MARK, function.encode().ljust(len(MARK), b"\0"))
                         .replace(self._build_id, build_id))
        path.chmod(0o755)
        return path


def user_frames(sample: Sample) -> list[Frame]:
    return [frame for frame in sample.frames if not frame.is_kernel and frame.name not in SPINNERS]


def user_stack(sample: Sample) -> str:
    return ";".join(frame.name for frame in user_frames(sample))


def with_stack(profile: Profile, stack: str) -> Profile:
    """The samples whose user frames are these from the root on, and then any that those call.
    In `stack`, * stands for any part of one name."""
    pattern = re.compile("[^;]*".join(map(re.escape, stack.split("*"))) + "(;|$)")
    return profile.keep(lambda sample: bool(pattern.match(user_stack(sample))))


def is_aside(sample: Sample) -> bool:
    """Such time depends on the machine: a page fault can take as long as a whole round."""
    names = set(sample.names)
    is_before_main = ("/ld-linux" in sample.frames[0].file
                      or "__libc_start_main" in names and "__libc_start_call_main" not in names)
    return is_before_main or not ASIDES.isdisjoint(names)


def assert_stack(profile: Profile, stack: str, share: float = 0.98) -> None:
    profile = profile.keep(lambda sample: not is_aside(sample))
    found = with_stack(profile, stack)
    if found.count < MIN_SAMPLES or found.weight < share * profile.weight:
        raise AssertionError(f"{found.weight / 1e6:.1f} ms are under {stack}, which should have "
                             f"{share:.0%} of {profile!r}")
