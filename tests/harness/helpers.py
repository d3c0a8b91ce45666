"""Finds a daemon's helper processes, or catches one as it starts."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Callable

from .cgroup import name_of
from .daemon import Daemon
from .waiting import wait_until

PTRACE_CONT, PTRACE_DETACH, PTRACE_SYSCALL = 7, 17, 24
PTRACE_GETEVENTMSG, PTRACE_SEIZE = 0x4201, 0x4206
PTRACE_O_TRACEFORK, PTRACE_EVENT_FORK = 2, 1
ANY_CHILD = 0x40000000


def _ptrace(request: int, pid: int, data: object = None) -> None:
    if ctypes.CDLL(None, use_errno=True).ptrace(request, pid, None, data):
        raise OSError(ctypes.get_errno(), f"ptrace {request} of {pid}")


def find_helpers(dwell: Daemon, name: str) -> list[int]:
    return dwell.cgroup.pids_named(name)


def _await_fork(spawner: int) -> int:
    def has_forked() -> bool:
        pid, status = os.waitpid(spawner, ANY_CHILD | os.WNOHANG)
        if pid and status >> 16 != PTRACE_EVENT_FORK:
            _ptrace(PTRACE_CONT, spawner, os.WSTOPSIG(status))
        return status >> 16 == PTRACE_EVENT_FORK

    child = ctypes.c_ulong()
    wait_until(has_forked, "a helper starts")
    _ptrace(PTRACE_GETEVENTMSG, spawner, ctypes.byref(child))
    return child.value


def signal_next_worker(dwell: Daemon, number: signal.Signals, provoke: Callable[[], object]) -> int:
    """A worker may live for a millisecond, so it is held from its fork. Returns its PID."""
    spawner = dwell.cgroup.only_child_of(dwell.pid)
    _ptrace(PTRACE_SEIZE, spawner, PTRACE_O_TRACEFORK)
    provoke()
    while True:
        child = _await_fork(spawner)
        os.waitpid(child, ANY_CHILD)
        while (name := name_of(child)) == "dwell-spawner":
            _ptrace(PTRACE_SYSCALL, child)
            os.waitpid(child, ANY_CHILD)
        _ptrace(PTRACE_DETACH, child)
        if name == "dwell-object":
            break
        _ptrace(PTRACE_CONT, spawner)
    # It waits for a request, which cannot come before the spawner goes on.
    os.kill(child, number)
    _ptrace(PTRACE_DETACH, spawner)
    return child


def set_soft_limit(pid: int, resource: str, limit: object) -> str:
    """`resource` is as prlimit(1) names it. Returns the limit before. It acts as the process's own
    user, since for another's even root needs CAP_SYS_RESOURCE, which a container may lack."""
    owner = os.stat(f"/proc/{pid}")

    def prlimit(*words: str) -> str:
        return subprocess.check_output(["prlimit", f"--pid={pid}", *words], text=True,
                                       user=owner.st_uid, group=owner.st_gid)

    before = prlimit(f"--{resource}", "--noheadings", "--output=SOFT").strip()
    prlimit(f"--{resource}={limit}:")
    return before
