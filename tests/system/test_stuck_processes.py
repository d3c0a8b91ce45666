"""Processes that hang whoever looks at them, beside one that is healthy. They share one run."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import PATIENCE_S
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.fuse import FuseMount
from harness.roots import whole_share
from harness.stacks import MAIN, PROGRAMS, Template, assert_stack, run_until_named
from harness.waiting import wait_until
from harness.watching import watch
from harness.workload import Workload

pytestmark = [pytest.mark.guest, pytest.mark.guest_only]

CASES = ("reading", "executable", "library", "mmap_lock")


def start_all(scope, mount):
    return {
        "reading": Workload(scope, "stacks/stuck", "read", mount / "reading"),
        "executable": Workload(scope, mount / "stuck", "read", mount / "executable"),
        "library": Workload(scope, "stacks/stuck", "read", mount / "library", mount / "plugin.so"),
        "mmap_lock": Workload(scope, "stacks/stuck", "lock", mount / "mmap_lock"),
    }


def kernel_stacks(pid):
    return "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stack"))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stuck")
    files = dict.fromkeys(CASES, b"x") | {
        "stuck": (PROGRAMS / "stuck").read_bytes(),
        "plugin.so": (PROGRAMS / "libplugin.so").read_bytes(),
    }
    with Cgroup() as scope, contextlib.ExitStack() as later, \
            FuseMount(directory / "mount", files) as mount:
        stuck = start_all(scope, mount.path)
        # All of their code stays in the page cache, so they get as far as the test wants.
        subprocess.run(["cat", mount.path / "stuck", mount.path / "plugin.so"], check=True,
                       stdout=subprocess.DEVNULL)
        mount.hang()
        for workload in stuck.values():
            workload.begin(0)
            wait_until(lambda: "fuse" in kernel_stacks(workload.pid), "the process waits for FUSE")
        wait_until(lambda: "mprotect" in kernel_stacks(stuck["mmap_lock"].pid),
                   "a writer waits for mmap_lock")

        # The mount closes first, since helpers that wait for it cannot end before that.
        dwell = later.enter_context(Daemon("--cgroup", scope.path))
        healthy = Workload(scope, Template("marked").write(directory / "healthy", "is_healthy"))
        profiles = run_until_named(dwell, [healthy], 0.9, ["is_healthy", "__libc_start_call_main"],
                                   "type=wall")
        # The guest's /usr is served through a module, and no cache answers this question.
        in_module = watch(dwell, lambda: scope.start("stat", "-f", *["/usr"] * 300,
                                                     stdout=subprocess.DEVNULL).wait(), "type=wall")
        health = dwell.get("/healthz").status
        os.kill(dwell.pid, signal.SIGTERM)
        try:
            status = dwell.process.wait(PATIENCE_S / 10)
        except subprocess.TimeoutExpired:
            status = None
        is_still_stuck = {name: "fuse" in kernel_stacks(each.pid) for name, each in stuck.items()}
    return SimpleNamespace(stuck=stuck, healthy=healthy, profiles=profiles, health=health,
                           status=status, in_module=in_module, is_still_stuck=is_still_stuck)


@pytest.mark.parametrize("case", CASES)
def test_a_stuck_process_shows_with_its_kernel_stack_for_the_whole_window(seen, case):
    assert seen.is_still_stuck[case]
    for profile in seen.profiles:
        own = profile.where(tid=seen.stuck[case].pid, state="blocked")
        assert own.under("request_wait_answer").weight == pytest.approx(profile.duration_ns,
                                                                        rel=0.05), own


def test_a_process_that_only_reads_from_the_mount_has_its_user_stack_too(seen):
    own = seen.profiles[-1].where(pid=seen.stuck["reading"].pid)
    assert {tuple(sample.names[:6]) for sample in own.samples} == {
        (*MAIN.split(";"), "read_for_ever", "pread")}


def test_a_thread_that_runs_in_a_library_on_the_mount_is_counted_under_that_file(seen):
    own = seen.profiles[-1].where(thread="spinner", state="running")
    inside = own.keep(lambda sample: any(frame.file.endswith("/mount/plugin.so")
                                         for frame in sample.frames))
    assert inside.weight > own.weight / 2, own


def test_a_kernel_module_gives_its_functions_their_names(seen):
    profile = seen.in_module.under("v9fs_statfs", "p9_client_statfs")
    modules = {frame.name: frame.source for sample in profile.samples for frame in sample.frames}
    assert (modules["v9fs_statfs"], modules["p9_client_statfs"]) == ("9p", "9pnet")


def test_another_process_is_whole_and_named_meanwhile(seen):
    assert seen.health == 200
    profiles = [profile.where(pid=seen.healthy.pid, state="running") for profile in seen.profiles]
    assert min(map(whole_share, profiles)) >= 0.98, profiles
    assert_stack(profiles[-1], f"{MAIN};is_healthy", 0.9)


def test_sigterm_still_stops_dwell(seen):
    assert seen.status == 0
