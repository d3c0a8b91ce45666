"""Processes whose code changes, and files that change under their processes."""

import shutil
import signal
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import MS
from harness.roots import whole_share
from harness.stacks import (MAIN, PROGRAMS, THREAD, Template, assert_stack, build_id_of, run,
                            run_together, with_stack)
from harness.waiting import wait_until
from harness.watching import watch
from harness.workload import Workload, workload_path

pytestmark = pytest.mark.shares_daemon


@pytest.fixture(scope="module")
def marked():
    return Template("marked")


@pytest.mark.parametrize("turns, turn_ms", [(1, 200), (25, 20)])
def test_a_library_that_takes_anothers_address_has_its_own_names(dwell, scope, tmp_path, turns,
                                                                 turn_ms):
    first = Template("libplugin.so").write(tmp_path / "first.so", "in_first")
    second = Template("libplugin-wide.so").write(tmp_path / "second.so", "in_second")
    profile = watch(dwell, lambda: run(scope, PROGRAMS / "plugin_host", turns, turn_ms, first,
                                       second)).where(comm="plugin_host")

    for name in "first", "second":
        own = with_stack(profile, f"{MAIN};run_{name};run_plugin;plugin_run;in_{name}")
        assert own.weight >= 0.8 * turns * turn_ms * MS, profile
        assert_stack(profile.under(f"in_{name}"), f"{MAIN};run_{name}")
    assert profile.under("[truncated]").weight <= 0.02 * profile.weight, profile


def test_exec_from_a_second_thread_starts_a_new_program_under_the_same_pid(dwell, scope, marked,
                                                                           tmp_path):
    successor = marked.write(tmp_path / "successor", "after_exec")
    profile = watch(dwell, lambda: run(scope, PROGRAMS / "heir", successor, 200))

    before, after = profile.where(exe=str(PROGRAMS / "heir")), profile.where(exe=str(successor))
    assert_stack(before, f"{THREAD};replace_process", 0.9)
    assert_stack(after, f"{MAIN};after_exec", 0.9)
    [pid] = before.values_of("pid")
    assert pid not in before.under("replace_process").values_of("tid")
    after = after.under("after_exec")
    assert after.values_of("pid") == after.values_of("tid") == {pid}
    assert after.values_of("comm") == {"successor"}


def test_a_process_whose_main_thread_has_exited_is_whole(scope, serve):
    earlier = Workload(scope, "stacks/heir")
    dwell = serve("--cgroup", scope.path)
    later = Workload(scope, "stacks/heir")
    # A join returns while the thread is still on its way out.
    wait_until(lambda: all("State:\tZ" in Path(f"/proc/{each.pid}/status").read_text()
                           for each in (earlier, later)), "the main threads have ended")
    dwell.cut()
    profile = run_together(dwell, [earlier, later], 0.2, "type=wall")

    for workload in earlier, later:
        own = profile.where(pid=workload.pid)
        assert own.values_of("exe") == {str(PROGRAMS / "heir")}
        assert own.values_of("thread") == {"heir"}
        assert workload.pid not in own.values_of("tid")
        assert_stack(own, f"{THREAD};outlive_leader")


def test_a_program_that_is_deleted_or_upgraded_keeps_the_names_of_what_runs(scope, serve, marked,
                                                                            tmp_path):
    workloads, build_ids = {}, {}

    def start_and_spoil(when):
        for how in "deleted", "renamed":
            name = f"{how}_{when}"
            path = marked.write(tmp_path / name, name)
            build_ids[name] = build_id_of(path)
            workloads[name] = Workload(scope, path)
            if how == "deleted":
                path.unlink()
            else:
                marked.write(tmp_path / "upgrade", f"new_{when}").rename(path)
                build_ids[f"new_{when}"] = build_id_of(path)
                workloads[f"new_{when}"] = Workload(scope, path)

    start_and_spoil("before")
    dwell = serve("--cgroup", scope.path)
    start_and_spoil("after")
    profile = run_together(dwell, workloads.values(), 0.15)

    for name, workload in workloads.items():
        own = profile.where(pid=workload.pid)
        assert_stack(own, f"{MAIN};{name}")
        assert own.values_of("exe") == {str(workload.path)}
        assert own.values_of("build_id") == {build_ids[name]}


FORKING_SERVER = """
import ctypes, os, sys
library = ctypes.CDLL(sys.argv[1])
os.unlink(sys.argv[1])
for line in sys.stdin:
    if line == "child\\n" and os.fork():
        os.wait()
    elif line != "nobody\\n":
        library.library_entry(100_000_000)
        if line == "child\\n":
            os._exit(0)
    print(flush=True)
"""


def test_a_child_that_is_gone_leaves_its_parent_a_deleted_library(dwell, scope, tmp_path):
    library = shutil.copy(workload_path("libburn.so"), tmp_path)
    server = scope.start(sys.executable, "-c", FORKING_SERVER, library, stdin=PIPE, stdout=PIPE,
                         bufsize=0)

    def call_library_in(who):
        server.stdin.write(f"{who}\n".encode())
        assert server.stdout.readline()

    def call_in_both():
        dwell.process.send_signal(signal.SIGSTOP)
        try:
            call_library_in("child")
        finally:
            dwell.process.send_signal(signal.SIGCONT)
        call_library_in("parent")

    call_library_in("nobody")
    profile = watch(dwell, call_in_both).under("library_entry", "library_leaf")
    assert len(profile.values_of("pid")) == 2, profile
    assert whole_share(profile) >= 0.98, profile


def test_a_file_that_is_overwritten_between_two_runs_gives_each_its_names(dwell, scope, marked,
                                                                          tmp_path):
    inodes = set()
    for name in "old_version", "new_version":
        path = marked.write(tmp_path / "rebuilt", name)
        inodes.add(path.stat().st_ino)
        profile = watch(dwell, lambda: run(scope, path, 200)).where(exe=str(path))
        assert_stack(profile.where(build_id=build_id_of(path)), f"{MAIN};{name}", 0.9)
    assert len(inodes) == 1


def test_a_run_whose_file_is_overwritten_at_once_never_gets_the_new_names(dwell, scope, marked,
                                                                          tmp_path):
    path = tmp_path / "rebuilt"
    pids = {}

    def rebuild_and_run():
        for name in "version_1", "version_2", "version_3":
            process = scope.start(marked.write(path, name), 100)
            assert process.wait() == 0
            pids[name] = process.pid

    # A file must be read while it lasts, so it must not queue behind the C library.
    watch(dwell, lambda: run(scope, PROGRAMS / "marked", 20))
    profile = watch(dwell, rebuild_and_run).where(exe=str(path))

    assert whole_share(profile) >= 0.98, profile
    assert_stack(profile.where(pid=pids["version_3"]), f"{MAIN};version_3", 0.9)
    # The earlier versions may have been gone from the disk before their names were read.
    for name, pid in pids.items():
        assert profile.under(name).values_of("pid") <= {pid}


def test_processes_that_get_the_same_pid_stay_apart(serve, marked, tmp_path):
    names = [f"tenant_{index}" for index in range(8)]
    paths = [marked.write(tmp_path / name, name) for name in names]
    dwell = serve(wrapper=("unshare", "--pid", "--fork", "--mount-proc"))
    script = 'for path; do echo 4999 >/proc/sys/kernel/ns_last_pid; "$path" 60 || exit; done'
    profile = watch(dwell, lambda: run(dwell.cgroup, "nsenter", "--target", dwell.pid, "--pid",
                                       "--mount", "sh", "-c", script, "sh", *paths))

    # A helper of dwell's may take the number now and then.
    assert len(profile.where(pid=5000).values_of("exe") & set(map(str, paths))) > len(paths) / 2
    for name, path in zip(names, paths):
        assert_stack(profile.where(exe=str(path)), f"{MAIN};{name}", 0.9)
        assert with_stack(profile, f"{MAIN};{name}").values_of("comm") == {name}
