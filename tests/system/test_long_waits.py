"""Waits that begin before a window, or end after it."""

import time

import pytest

from harness.roots import broken
from harness.waiting import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.guest


def test_threads_that_deadlocked_before_the_start_show_the_whole_window(scope, serve):
    workload = Workload(scope, "deadlock")
    wait_until(workload.is_asleep, "both threads are stuck")
    dwell = serve("--cgroup", scope.path)

    # In the second window the threads' stacks are already known.
    for profile in dwell.profile(2, "type=offcpu"), dwell.profile(1, "type=offcpu"):
        for thread, entry in ("left-first", "left_then_right"), ("right-first", "right_then_left"):
            stuck = profile.where(thread=thread, state="blocked").under(entry, "take_both")
            assert stuck.weight == pytest.approx(profile.duration_ns, rel=0.02), profile
            assert all(any("futex" in frame.name and frame.is_kernel for frame in sample.frames)
                       for sample in stuck.samples), stuck
        assert broken(profile).weight == 0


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

    for request in over_the_start, within, over_the_end:
        profile = request.profile()
        inside_ns = min(profile.end_ns, truth["end_ns"]) - max(profile.start_ns, truth["start_ns"])
        assert profile.under("long_wait").weight == pytest.approx(
            inside_ns, abs=0.02 * profile.duration_ns)
