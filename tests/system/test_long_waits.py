"""Waits that begin before a window, or end after it."""

import time
from datetime import datetime

import pytest

from harness import IN_GUEST, SECOND
from harness.roots import broken
from harness.stacks import await_tables
from harness.waiting import wait_until
from harness.waits import stalls
from harness.workload import Workload

pytestmark = pytest.mark.guest


def start_deadlock(scope):
    """Returns two times, between which it began."""
    before_s = time.time()
    wait_until(Workload(scope, "deadlock").is_asleep, "both threads are stuck")
    after_s = time.time()
    time.sleep(1)
    return before_s, after_s


def assert_deadlock_is_listed(dwell, earliest_s, latest_s):
    dwell.cut()
    found = stalls(dwell, "ongoing=true&idle=false&reason=lock&comm=deadlock")
    assert {stall["labels"]["thread"] for stall in found} == {"left-first", "right-first"}
    assert {stall["stack"][stall["stack"].index("take_both") - 1] for stall in found} == {
        "left_then_right", "right_then_left"}
    for stall in found:
        assert earliest_s <= datetime.fromisoformat(stall["start"]).timestamp() <= latest_s
        assert stall["ongoing"] and stall["duration_ns"] > SECOND / 2 and "waker" not in stall


@pytest.mark.shares_daemon
def test_a_deadlock_is_ongoing_with_both_stacks_and_its_age(dwell, scope):
    before_s, after_s = start_deadlock(scope)
    assert_deadlock_is_listed(dwell, before_s, after_s + 0.01)


def test_a_deadlock_from_before_the_start_shows_the_whole_window_and_its_age(scope, serve):
    before_s, after_s = start_deadlock(scope)
    dwell = serve("--cgroup", scope.path)
    # The age of an older wait is by the scheduler's clock, not by this one.
    latest_s = (after_s + time.time()) / 2
    if IN_GUEST:
        await_tables(dwell)

    # In the second window the threads' stacks are already known.
    for profile in dwell.profile(1, "type=offcpu"), dwell.profile(1, "type=offcpu"):
        for thread, entry in ("left-first", "left_then_right"), ("right-first", "right_then_left"):
            stuck = profile.where(thread=thread, state="blocked").under(entry, "take_both")
            assert stuck.weight == pytest.approx(profile.duration_ns, rel=0.02), profile
            assert all(any("futex" in frame.name and frame.is_kernel for frame in sample.frames)
                       for sample in stuck.samples), stuck
        assert broken(profile).weight == 0
    assert_deadlock_is_listed(dwell, before_s, latest_s)


@pytest.mark.shares_daemon
def test_a_wait_longer_than_the_window_counts_only_its_part_inside(dwell, scope):
    workload = Workload(scope, "one_wait")
    over_the_start = dwell.ask(2, "type=offcpu")
    time.sleep(1)
    workload.begin(4)
    time.sleep(1)
    within = dwell.ask(1, "type=offcpu")
    time.sleep(2)
    over_the_end = dwell.ask(2, "type=offcpu")
    truth = workload.truth()

    # The sleep lasts four seconds, and the clock is read a little before and after it.
    doubt_ns = truth["end_ns"] - truth["start_ns"] - 4 * SECOND
    for request in over_the_start, within, over_the_end:
        profile = request.profile()
        inside_ns = min(profile.end_ns, truth["end_ns"]) - max(profile.start_ns, truth["start_ns"])
        assert profile.under("long_wait").weight == pytest.approx(
            max(inside_ns, 0), abs=0.02 * profile.duration_ns + doubt_ns)
