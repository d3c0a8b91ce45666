"""Whatever befalls dwell, weight is kept or counted as lost, and dwell recovers by itself."""

import contextlib
import itertools
import json
import os
import signal
import time
from pathlib import Path

import pytest

from harness import MS, SECOND
from harness.cgroup import Cgroup
from harness.crowd import Crowd
from harness.daemon import Request
from harness.helpers import find_helpers, set_soft_limit, signal_next_worker
from harness.stacks import MAIN, PROGRAMS, Template, output_of, run, run_until_named, with_stack
from harness.waiting import wait_until
from harness.workload import Workload

BURST_MS = 300


class Scene:
    """Threads that sleep throughout, and the kernel's account of all CPU time."""

    def __init__(self, serve, scope, directory, *flags):
        self.scope, self._directory = scope, directory
        self._programs = itertools.count()
        self._crowd = Crowd(scope, 10)
        self._cpu_before_ns = scope.cpu_ns()
        self.dwell = serve("--cgroup", scope.path, *flags)
        self._crowd.meet(self.dwell)

    def since_start(self, query):
        return self.dwell.recall(f"last=1h&{query}")

    def start_new_program(self):
        """It is one that dwell has never seen. Returns its process and its function's name."""
        name = f"function_{next(self._programs)}"
        path = Template("marked").write(self._directory / name, name)
        return self.scope.start(path, 10 * 60 * 1000), name

    def await_stack(self, process, name):
        # However soon that is, it leaves enough samples to compare their sum.
        wait_until(lambda: with_stack(self.dwell.profile(1), f"{MAIN};{name}").weight
                   and self.scope.cpu_ns() > self._cpu_before_ns + BURST_MS * MS,
                   f"{name} has its stack")
        process.kill()
        process.wait()

    def assert_all_is_there(self):
        self.dwell.cut()
        assert self.since_start("type=cpu").weight == pytest.approx(
            self.scope.cpu_ns() - self._cpu_before_ns, rel=0.15)
        self.assert_sleepers_are_whole(self.since_start("type=wall&comm=crowd"))
        assert self.dwell.get("/healthz").status == 200

    def assert_sleepers_are_whole(self, profile):
        assert self._crowd.error(profile) < 0.001


@pytest.fixture
def scene(serve, scope, tmp_path):
    return Scene(serve, scope, tmp_path)


def test_a_stopped_daemon_catches_up_with_what_came_and_went(scene):
    request = scene.dwell.ask(2, "type=wall&comm=crowd")
    with scene.dwell.stopped():
        run(scene.scope, PROGRAMS / "marked", BURST_MS)
        time.sleep(2)
    scene.assert_sleepers_are_whole(request.profile())
    scene.await_stack(*scene.start_new_program())
    scene.assert_all_is_there()
    assert scene.since_start("comm=marked").weight == pytest.approx(BURST_MS * MS, rel=0.2)


def is_a_count_map_full(dwell, capacity):
    return any(len(json.loads(output_of("/usr/sbin/bpftool", "--json", "map", "dump", "id",
                                        info["map_id"]))) == capacity
               for info in dwell.cgroup.descriptors() if info.get("max_entries") == str(capacity))


@pytest.mark.unsanitized
def test_weight_that_finds_the_counts_and_the_ring_full_is_counted_as_lost(serve, scope, tmp_path):
    scene = Scene(serve, scope, tmp_path, "--max-memory=32M", "--frequency=4999")
    dwell = scene.dwell
    capacity = int(dwell.metrics()['dwell_map_capacity_entries{map="counts"}'])
    with Cgroup(scope) as inner:
        workload = Workload(inner, "many_stacks")

        def is_walked_in_kernel():
            workload.run(0.05)
            return dwell.metrics()['dwell_walks_total{end="root"}'] > (
                dwell.metrics()["dwell_walks_finished_on_host_total"] + 20)

        wait_until(is_walked_in_kernel, "the kernel walks the workload's stacks")
        with dwell.stopped():
            # Some 12,000 stacks, most of them new: 3 MB.
            until_ns, stacks = inner.cpu_ns() + 2.5 * SECOND, 0
            while inner.cpu_ns() < until_ns or stacks < 12_000:
                stacks += workload.run(0.2)["calls"]
            # The ring has refused the rest of those, so it takes new threads to fill the counts.
            nappers = Workload(inner, "nappers", 200, 1)
            wait_until(lambda: [nappers.run(0.05) for _ in range(10)]
                       and is_a_count_map_full(dwell, capacity), "the counts are full")
            workload.run(0.2)
    scene.assert_all_is_there()

    lost = scene.since_start("type=cpu").under("[lost]")
    metrics = dwell.metrics()
    assert metrics["dwell_dropped_records_total"] > 0
    assert metrics['dwell_lost_seconds_total{state="running"}'] > 0.5
    assert lost.weight > 0.5 * SECOND
    assert any("[lost]: the kernel's buffers filled" in text for text in lost.comments)
    assert not any("lost the labels" in text and "comm" in text for text in lost.comments)
    assert any("the filters could not see it" in text
               for text in scene.since_start("comm=many_stacks").comments)
    scene.await_stack(*scene.start_new_program())


def test_a_library_that_was_loaded_while_a_perf_ring_was_full_gets_its_own_names(scene, tmp_path):
    libraries = [Template("libplugin.so").write(tmp_path / f"{name}.so", name)
                 for name in ("in_first", "in_second")]
    workload = Workload(scene.scope, "plugin_swap", *libraries)
    run_until_named(scene.dwell, [workload], BURST_MS / 1000, ["in_first"])
    with scene.dwell.stopped():
        workload.run(0)
    scene.dwell.cut()
    for profile in run_until_named(scene.dwell, [workload], BURST_MS / 1000, ["in_second"]):
        assert not profile.under("in_first").samples, profile
    # The kernel owns up to a loss only with that CPU's next record.
    run(scene.scope, "taskset", "--cpu-list", *os.sched_getaffinity(workload.pid), "true")
    wait_until(lambda: scene.dwell.metrics()["dwell_dropped_records_total"], "the loss is counted")
    scene.assert_all_is_there()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stuck"])
def test_a_helper_that_fails_is_replaced(scene, number):
    programs = []
    victims = find_helpers(scene.dwell, "dwell-reader")
    assert victims
    for reader in victims:
        os.kill(reader, number)
    victims.append(signal_next_worker(scene.dwell, number,
                                      lambda: programs.append(scene.start_new_program())))
    scene.await_stack(*programs[0])
    scene.assert_all_is_there()
    assert set(victims).isdisjoint(scene.dwell.cgroup.pids())


def test_a_worker_that_is_killed_is_counted_though_the_next_one_succeeds(scene):
    before, programs = scene.dwell.metrics()["dwell_helper_failures_total"], []
    signal_next_worker(scene.dwell, signal.SIGKILL,
                       lambda: programs.append(scene.start_new_program()))
    scene.await_stack(*programs[0])
    assert scene.dwell.metrics()["dwell_helper_failures_total"] > before


def first_free_descriptor(pid):
    taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    return min(set(range(len(taken) + 1)) - taken)


@contextlib.contextmanager
def without_descriptors(dwell, limit=None):
    """Those that it has stay open. Any that it closes below the limit it can use again."""
    with contextlib.ExitStack() as restoring:
        for pid in dwell.pid, dwell.server_pid:
            before = set_soft_limit(pid, "nofile", limit or first_free_descriptor(pid))
            restoring.callback(set_soft_limit, pid, "nofile", before)
        yield


def test_windows_stay_whole_while_there_are_no_descriptors(scene):
    requests = [scene.dwell.ask(seconds, "type=wall&comm=crowd") for seconds in (1, 2, 3)]
    # Connections are accepted in order, so the others have been once this one is answered.
    scene.dwell.metrics()
    with without_descriptors(scene.dwell):
        program = scene.start_new_program()
        for request in requests:
            scene.assert_sleepers_are_whole(request.profile())
        waiting = scene.dwell.ask(1, "type=wall&comm=crowd")
    scene.assert_sleepers_are_whole(waiting.profile())
    scene.await_stack(*program)
    scene.assert_all_is_there()


def test_a_connection_waits_until_there_is_a_descriptor_for_it(scene):
    # poll() refuses to watch more descriptors than the limit, and dwell holds all these for good.
    with without_descriptors(scene.dwell, 10):
        request = Request(scene.dwell.port, "/metrics")
        time.sleep(0.5)
        assert not request.is_answered()
    assert request.reply().status == 200


@pytest.mark.guest
@pytest.mark.guest_only
def test_a_cpu_is_sampled_again_after_it_was_unplugged(scene):
    online = Path("/sys/devices/system/cpu/cpu1/online")
    online.write_text("0")
    try:
        run(scene.scope, PROGRAMS / "marked", 1000)
        with scene.dwell.stopped():
            online.write_text("1")
            Workload(scene.scope, "metronome", wrapper=("taskset", "--cpu-list", 1)).run(5)
    finally:
        online.write_text("1")
    run(scene.scope, "taskset", "--cpu-list", 1, PROGRAMS / "marked", 4000)
    scene.assert_all_is_there()
    assert scene.since_start("comm=marked&cpu=1").weight > 3 * SECOND
    lost = scene.since_start("comm=metronome").under("[lost]")
    assert lost.weight > 1.9 * SECOND
    assert any("[lost]: a CPU took no samples" in text for text in lost.comments)
    assert not any("--max-memory" in text for text in lost.comments)
