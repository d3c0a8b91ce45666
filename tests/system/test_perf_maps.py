"""Generated code, named by perf maps that the tests write."""

import os
import signal
import struct
import time

import pytest

from harness import SECOND
from harness.apart import AS_NOBODY, NOBODY, Apart
from harness.stacks import MAIN, assert_stack, run_together, run_until_named
from harness.waiting import wait_until
from harness.watching import watch

pytestmark = pytest.mark.shares_daemon

ADVICE = "has generated code without names"


def start(cgroup, *prefix):
    return Apart(cgroup, "stacks/generator", (*prefix, "./generator"))


def line(name):
    return f"10000000000 8 {name}\n"


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_map_is_used_if_it_is_the_processes_own_and_does_no_harm_otherwise(scope, serve):
    names = {"own": "own", "root": "root", "huge": "huge", "half": "whole", "deleted": "deleted",
             **dict.fromkeys(("none", "foreign", "stale", "link", "fifo", "zeroes"), "[anon]")}
    workloads = {case: start(scope, *AS_NOBODY) for case in names}
    maps = {case: workload.perf_map for case, workload in workloads.items()}

    for case in "own", "root", "deleted", "foreign", "stale":
        maps[case].write_text(line(case))
    os.chown(maps["own"], NOBODY, NOBODY)
    os.chown(maps["foreign"], NOBODY - 1, NOBODY)
    os.utime(maps["stale"], (time.time() - 3600,) * 2)
    maps["half"].write_text(line("whole") + line("half-written")[:-4])
    (workloads["link"].tmp / "target").write_text(line("link"))
    maps["link"].symlink_to("target")
    os.mkfifo(maps["fifo"])
    for case in "huge", "zeroes":
        maps[case].touch()
        os.truncate(maps[case], 1 << 40)
    append(maps["huge"], "\n" + line("huge"))

    dwell = serve("--cgroup", scope.path)
    run_until_named(dwell, list(workloads.values()), 0.01, list({*names.values()}))
    maps["deleted"].unlink()
    profile = run_together(dwell, workloads.values(), 0.06)

    for case, name in names.items():
        assert_stack(profile.where(pid=workloads[case].pid), f"{MAIN};{name};*_callee", 0.9)
    assert any(ADVICE in comment for comment in profile.comments)
    assert any(ADVICE in comment for comment in dwell.get("/profile?last=1m&format=text")
               .text.splitlines())


def test_a_jitdump_that_is_mapped_but_another_processes_gives_no_names(scope, dwell):
    load = struct.pack("=2I4Q", 1, 1, 1 << 40, 1 << 40, 8, 0) + b"dumped\0"
    dump = (struct.pack("=6I2Q", 0x4A695444, 1, 40, 0, 0, 1, 0, 0)
            + struct.pack("=2IQ", 0, 16 + len(load), 0) + load)
    names = {"jit-1.dump": "dumped", "jit-2.dump": "[anon]"}
    workloads = {file: Apart(scope, "stacks/generator", (
        "sh", "-c", f"touch {file} && exec ./generator {file}")) for file in names}
    for file, workload in workloads.items():
        (workload.tmp / file).write_bytes(dump)

    profile = run_until_named(dwell, list(workloads.values()), 0.1, ["dumped"])[-1]

    for file, name in names.items():
        assert_stack(profile.where(pid=workloads[file].pid), f"{MAIN};{name};*_callee", 0.9)


def test_a_reused_address_never_has_the_name_of_its_other_use(scope, dwell):
    workload = start(scope)
    workload.perf_map.touch()
    workload.run(0.05)
    workload.run(0.05)
    dwell.profile(1)

    def run_both():
        for name in "first", "second":
            append(workload.perf_map, line(name))
            until_ns = scope.cpu_ns() + SECOND
            workload.begin(1.2)
            # What is in one window with the next change has no name.
            wait_until(lambda: scope.cpu_ns() > until_ns, "the round is nearly over")
            dwell.cut()
            workload.truth()

    profile = watch(dwell, run_both)

    for name in "first", "second":
        callers = profile.under(f"{name}_callee")
        assert callers.under(name).weight + callers.under("[anon]").weight == callers.weight
        assert callers.under(name).weight > 0.3 * callers.weight


def test_names_outlive_their_process_and_its_tmp_and_then_the_file_is_let_go(scope, dwell):
    def run_and_end():
        workload = start(scope)
        workload.perf_map.write_text(line("gone"))
        workload.run(0.3)
        os.kill(workload.pid, signal.SIGKILL)

    profile = watch(dwell, run_and_end)

    assert_stack(profile.under("first_callee"), f"{MAIN};gone;first_callee")
    assert not any(ADVICE in comment for comment in profile.comments)
    wait_until(lambda: not any("perf-1.map" in descriptor["target"]
                               for descriptor in dwell.cgroup.descriptors()), "the map is closed")
