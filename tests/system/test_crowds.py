"""Many threads, or ever new stacks, cost no totals, and nothing of the process next door."""

import json
import os
import signal
import time

import pytest

from harness import SECOND
from harness.daemon import Daemon, Request
from harness.stacks import MAIN, Template, run, with_stack
from harness.waiting import wait_until
from harness.workload import Workload

WAITS = 'dwell_samples_total{state="blocked"}'


@pytest.mark.alone
@pytest.mark.unsanitized
def test_ten_thousand_threads_that_wake_lose_nothing_and_keep_to_the_budget(scope):
    threads = 10_000
    workload = Workload(scope, "nappers", threads, 1000)
    with Daemon("--cgroup", scope.path) as dwell:
        def nap_with_a_neighbour():
            workload.run(0)
            # A slow sweep misses the threads that wake meanwhile, and those have no repeats yet.
            for _ in range(2):
                time.sleep(0.25)
                dwell.cut()
            from_s = dwell.cut()
            run(scope, "/bin/sh", "-c", "sleep 1.2; sleep 1.2; sleep 1.2")
            steady = dwell.recall(f"from={from_s:.6f}&to={dwell.cut():.6f}&type=wall")
            return steady, workload.run(2)

        profile, (steady, truth) = dwell.observe(nap_with_a_neighbour, 10, "type=wall")
        stalls = json.loads(Request(dwell.port, f"/stalls?{profile.range}&comm=sleep").body())
        assert dwell.metrics()[WAITS] < 0.7 * sum(truth.values()) / SECOND

    assert profile.under("[lost]").weight < 0.005 * profile.weight, profile.comments
    assert profile.under("nap").weight == pytest.approx(sum(truth.values()), rel=0.1)
    assert profile.under("nap_elsewhere").weight == pytest.approx(truth["elsewhere_ns"], rel=0.4)
    times = steady.under("live").weight_by(lambda sample: sample.labels.get("tid"))
    del times[None]
    assert max(times.values()) < steady.duration_ns + 3 * SECOND
    whole = sum(ns == pytest.approx(steady.duration_ns, rel=0.1) for ns in times.values())
    assert whole > 0.7 * threads
    assert sum(stall["duration_ns"] >= 1.2 * SECOND for stall in stalls["stalls"]) == 3


@pytest.mark.alone
@pytest.mark.unsanitized
def test_one_cut_of_many_processes_does_not_bring_on_the_next(serve, scope):
    dwell = serve("--cgroup", scope.path)
    Workload(scope, "town", 500, 16, 1000)
    # A window's room follows the threads that the cut before it has found.
    for _ in range(2):
        time.sleep(1)
        dwell.cut()

    before = dwell.metrics()["dwell_windows_total"]
    time.sleep(5)

    assert dwell.metrics()["dwell_windows_total"] - before <= 2


@pytest.mark.unsanitized
def test_waits_that_differ_only_in_their_callers_keep_their_own_stacks(serve, scope):
    threads = 2000
    dwell = serve("--cgroup", scope.path, "--offcpu-budget=0.05%")
    Workload(scope, "twins", threads)
    wait_until(lambda: any("waits over 1 s were sampled" in comment
                           for comment in dwell.profile(2, "type=wall").comments),
               "the threads are over the budget")

    profile = dwell.glance(8, "type=wall")

    for caller in "first", "second":
        assert profile.under(caller).weight == pytest.approx(
            threads * profile.duration_ns / 2, rel=0.5), profile.comments


@pytest.mark.unsanitized
def test_a_process_with_ever_new_stacks_costs_only_its_own_detail(serve, scope, tmp_path):
    maze = Workload(scope, "maze")
    dwell = serve("--cgroup", scope.path, "--max-memory=96M", "--offcpu-budget=100%")
    newcomer = Template("marked").write(tmp_path / "newcomer", "new_function")

    def fill_up_and_meet_the_newcomer():
        # 3 KB each: twice the room for stacks, and more than a query's sum may take.
        for _ in range(3):
            stacks = 0
            while stacks < 8000:
                stacks += maze.run(0.3)["stacks"]
            maze.begin(0.5)
            run(scope, newcomer, 100)
            maze.truth()
            dwell.cut()

    profile, _ = dwell.observe(fill_up_and_meet_the_newcomer, 10, "type=wall")

    assert profile.where(comm="maze").under("[lost]").weight
    assert any("[lost]: there was no room" in comment for comment in profile.comments)
    neighbour = profile.where(comm="newcomer")
    assert not neighbour.under("[lost]").weight, profile.comments
    assert with_stack(neighbour, f"{MAIN};new_function").weight > 0.2 * SECOND
    assert None not in neighbour.values_of("tid")


@pytest.mark.unsanitized
def test_a_nearly_full_ring_takes_the_stacks_of_a_neighbour_with_a_like_pid(serve, scope):
    one_cpu = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    maze = Workload(scope, "maze", wrapper=one_cpu)
    while ((neighbour := Workload(scope, "maze", wrapper=one_cpu)).pid - maze.pid) % 64:
        os.kill(neighbour.pid, signal.SIGKILL)
    dwell = serve("--cgroup", scope.path, "--offcpu-budget=100%")

    def count_kernel_walks():
        metrics = dwell.metrics()
        return (metrics['dwell_walks_total{end="root"}']
                - metrics["dwell_walks_finished_on_host_total"])

    def is_walked_in_kernel(workload):
        before = count_kernel_walks()
        workload.run(0.01)
        return count_kernel_walks() > before + 20

    def fill_the_ring_and_run_the_neighbour():
        with dwell.stopped():
            # 3 KB each: more than the ring holds.
            stacks = 0
            while stacks < ring_bytes / 3000:
                stacks += maze.run(0.1)["stacks"]
            neighbour.run(0.002)

    wait_until(lambda: is_walked_in_kernel(maze) and is_walked_in_kernel(neighbour),
               "the kernel walks the stacks of both")
    ring_bytes = dwell.metrics()['dwell_map_capacity_bytes{map="ring"}']
    profile, _ = dwell.observe(fill_the_ring_and_run_the_neighbour, 10, "type=wall")

    assert profile.where(pid=maze.pid).under("[lost]").weight
    assert profile.where(pid=neighbour.pid).under("rest").weight
