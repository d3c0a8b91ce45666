"""Single waits: the long ones with their wakers, and those that are still going on."""

import csv
import io
import time

import pytest

from harness import CHECKOUT, MS
from harness.stacks import line_of
from harness.tolerance import between
from harness.waiting import wait_until
from harness.waits import stalls, threads
from harness.workload import Workload

SOURCE = CHECKOUT / "tests" / "workloads" / "long_hold.c"


def assert_all_are_listed(dwell, truth, query=""):
    dwell.cut()
    found = [stall for stall in stalls(dwell, f"idle=false&min=45ms&{query}")
             if "hold_for_long" in stall.get("waker", {}).get("stack", [])
             and "serve_request" in stall["stack"]]
    found.sort(key=lambda stall: stall["start"])
    assert [stall["duration_ns"] for stall in found] == [
        between(truth[f"least_{hold}"], truth[f"most_{hold}"], rel=0.05)
        for hold in range(len(truth) // 2)]
    for stall in found:
        assert not stall["ongoing"] and stall["labels"]["thread"] == "victim"
        assert stall["waker"]["labels"]["thread"] == "long_hold"
    return found


def test_rare_long_holds_are_listed_with_their_holder_and_summed_up_by_site(dwell, scope):
    truth = Workload(scope, "long_hold", 5, 0).run(0.05)
    found = assert_all_are_listed(dwell, truth, "thread=victim")
    assert len(found) == 5
    waker = found[0]["waker"]
    place = waker["frames"][waker["stack"].index("hold_for_long")]
    assert place["line"] == line_of(SOURCE, "the long hold ends")

    report = dwell.get("/profile?last=1m&type=offcpu&thread=victim&reason=lock&format=csv"
                       "&report=waits&focus=serve_request").text
    site = next(csv.DictReader(io.StringIO(report)))
    assert int(site["max_ns"]) == pytest.approx(max(stall["duration_ns"] for stall in found),
                                                rel=0.25)
    assert int(site["total_ns"]) >= 5 * 50 * MS


def test_a_hold_that_spans_windows_is_one_stall(dwell, scope):
    workload = Workload(scope, "long_hold", 1, 0)
    workload.begin(2.5)
    wait_until(lambda: dwell.cut() and stalls(dwell, "thread=victim&ongoing=true&min=500ms"),
               "the victim waits")
    dwell.cut()
    stall, = assert_all_are_listed(dwell, workload.truth())

    wakers = dwell.get("/profile?last=1m&type=wakers&thread=victim&focus=hold_for_long"
                       "&format=folded").text
    assert sum(int(line.rsplit(" ", 1)[1]) for line in wakers.splitlines()) == pytest.approx(
        stall["duration_ns"] - stall["runnable_ns"], rel=0.01)


@pytest.mark.alone
def test_every_stall_is_listed_beside_500_threads_that_poll(dwell, scope):
    workload = Workload(scope, "long_hold", 20, 500)
    wait_until(lambda: dwell.metrics()["dwell_waits_sampled_below_seconds"] > 0.05,
               "the pollers push the threshold past the stalls")
    assert len(assert_all_are_listed(dwell, workload.run(0.05), "limit=1000")) == 20


@pytest.mark.alone
def test_the_first_window_begins_when_waits_begin_to_count(serve, scope):
    """A wait counts from when the first sweep reaches it. That is within 2% of 3 s on a free
    CPU, and the daemon's start is not."""
    deadlock = Workload(scope, "deadlock")
    wait_until(deadlock.is_asleep, "it deadlocks")
    dwell = serve("--cgroup", scope.path)
    dwell.glance(3)
    profile = dwell.recall("last=1h&type=wall&thread=left-first")
    assert profile.weight == pytest.approx(profile.duration_ns, rel=0.02)


def test_threads_tells_what_each_is_doing(dwell, scope):
    pool = Workload(scope, "pool")
    spinner = Workload(scope, "preempted")
    spinner.begin(60)
    wait_until(pool.is_asleep, "all of the pool waits")
    wait_until(lambda: len(spinner.threads()) == 2, "both spin")
    time.sleep(0.2)

    found = {thread["labels"]["tid"]: thread for thread in threads(dwell)}
    assert found.keys() == pool.threads().keys() | spinner.threads().keys()
    for tid in pool.threads():
        assert found[tid]["labels"]["state"] == "blocked"
        assert found[tid]["duration_ns"] >= 100 * MS and found[tid]["stack"][-1] == "__schedule"
    assert any(found[tid]["labels"]["state"] != "blocked" for tid in spinner.threads())
    worker, = threads(dwell, "thread=worker")
    assert "run_jobs" in worker["stack"] and worker["labels"]["idle"] == "true"
