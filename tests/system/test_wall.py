"""Every moment of a thread is running, runnable or blocked, and is counted once."""

import pytest

from harness import IN_GUEST
from harness.tolerance import between
from harness.workload import Workload

pytestmark = [pytest.mark.guest, pytest.mark.shares_daemon]


def test_wall_time_of_every_thread_adds_up_to_the_window(dwell, scope):
    workload = Workload(scope, "mixed")
    threads = workload.threads()
    profile = dwell.glance(5 if IN_GUEST else 3, "type=wall")

    assert len(threads) == 8 and profile.values_of("tid") == set(threads)
    shares = {name: profile.where(tid=tid).weight / profile.duration_ns
              for tid, name in threads.items()}
    assert shares == pytest.approx(dict.fromkeys(shares, 1.0), abs=0.05)


def test_a_preempted_thread_is_runnable_and_never_blocked(dwell, scope):
    workload = Workload(scope, "preempted")
    profile, truth = dwell.observe(lambda: workload.run(2), 2, "type=offcpu")

    competing = profile.under("compete")
    assert competing.where(state="blocked").weight == 0
    off_ns = truth["wall_ns"] - truth["cpu_ns"]
    assert competing.where(state="runnable").weight == between(
        off_ns - truth["stolen_ns"], off_ns, rel=0.05)


@pytest.mark.alone
def test_the_time_from_wake_up_to_running_is_runnable(dwell, scope):
    workload = Workload(scope, "woken_late")
    profile, truth = dwell.observe(lambda: workload.run(2), 2, "type=offcpu")

    waiting = profile.under("await_reply")
    for state in "blocked", "runnable":
        truth_ns, doubt_ns = truth[f"{state}_ns"], truth["doubt_ns"]
        assert waiting.where(state=state).weight == between(truth_ns - doubt_ns,
                                                            truth_ns + doubt_ns, rel=0.05)
