"""Blocked time under the stacks that ended it."""

import pytest

from harness.waiting import wait_until
from harness.waits import share, stalls
from harness.watching import watch
from harness.workload import Workload

pytestmark = pytest.mark.shares_daemon


@pytest.mark.guest
def test_a_wait_is_credited_to_its_writer_or_its_timer_and_never_to_a_bystander(dwell, scope):
    workload = Workload(scope, "woken")
    writer = workload.run(0.1)["writer"]
    wait_until(lambda: dwell.glance(0.3, "type=wakers").under("feed_socket").samples,
               "the unwind tables are built")
    wakers = watch(dwell, lambda: workload.run(2), "type=wakers")
    blocked = dwell.recall(f"{wakers.range}&type=offcpu&state=blocked")

    def blocked_time(thread):
        """A wait that spans an end of the range is with its waker whole, or not at all."""
        longest, = stalls(dwell, f"pid={workload.pid}&thread={thread}&limit=1")
        return pytest.approx(blocked.where(thread=thread).weight, rel=0.1,
                             abs=longest["duration_ns"])

    assert wakers.sample_types == ["waits/count", "offcpu/nanoseconds"]

    for thread, function in ("pipe-reader", "feed_pipe"), ("socket-reader", "feed_socket"):
        ended = wakers.where(thread=thread, pid=workload.pid)
        assert ended.weight == blocked_time(thread)
        assert ended.under(function).where(waker_pid=writer, waker_comm="writer").weight >= (
            0.95 * ended.weight), ended

    slept = wakers.where(thread="sleeper", reason="sleep")
    assert slept.weight == blocked_time("sleeper")
    assert share(slept, waker_comm="[timer]") >= 0.95, slept
    for sample in slept.samples:
        # Some kernels run no hook for a few wake-ups, and those must be nobody's.
        if sample.names == ["[lost]"]:
            assert {"waker_comm", "waker_pid"}.isdisjoint(sample.labels)
        else:
            assert sample.labels["waker_comm"] == sample.names[0] == "[timer]"
            assert all(frame.is_kernel for frame in sample.frames[1:])
    assert not any("dwell" in name or "bpf" in name
                   for sample in wakers.samples for name in sample.names)


def test_a_waker_out_of_scope_gives_nothing_away(dwell, scope, outside):
    workload = Workload(scope, "woken")
    outside.adopt(workload.run(0.1)["writer"])
    wakers = dwell.glance(1, "type=wakers&thread=pipe-reader")
    hidden = wakers.where(waker_comm="[outside]")
    assert hidden.weight >= 0.9 * wakers.weight > 0
    assert {tuple(sample.names) for sample in hidden.samples} == {("[outside]",)}
    assert hidden.values_of("waker_pid") == {None}

    latest = max(stalls(dwell, "thread=pipe-reader&ongoing=false"), key=lambda s: s["start"])
    assert latest["waker"]["labels"] == {"comm": "[outside]"}
    assert latest["waker"]["stack"] == ["[outside]"]
