"""Processes that start, fork, exec and exit while dwell runs."""

import pytest

from harness.roots import broken, whole_share
from harness.tolerance import cpu_time
from harness.workload import Workload, run_burst, workload_path

pytestmark = pytest.mark.shares_daemon


def test_a_process_that_starts_and_exits_inside_the_window_is_whole_and_named(dwell, scope):
    profile, truth = dwell.observe(lambda: run_burst(scope, 500))

    burst = profile.where(pid=truth["pid"], comm="burst", exe=str(workload_path("burst")))
    assert burst.under("main", "short_life").weight == cpu_time(truth, rel=0.1)
    assert whole_share(burst) >= 0.99, broken(burst)


def test_a_forked_child_has_its_parents_code_until_exec_and_its_own_after(dwell, scope):
    parent = Workload(scope, "forker", workload_path("burst"), 400)
    profile, (before, after) = dwell.observe(lambda: (parent.run(0.4), parent.truth()))

    assert before["pid"] == after["pid"] != parent.pid
    child = profile.where(pid=before["pid"])
    stages = ("forker", "before_exec", before), ("burst", "short_life", after)
    for program, function, truth in stages:
        part = child.where(comm=program, exe=str(workload_path(program)))
        assert part.under("main", function).weight == cpu_time(truth, rel=0.1), child
    assert whole_share(child) >= 0.99, broken(child)


def test_a_process_that_has_exited_gathers_no_more_time(dwell, scope):
    witness = Workload(scope, "one_wait")
    run_burst(scope, 50)
    # A process can be waited for a moment before it leaves its CPU.
    dwell.cut()
    assert dwell.glance(0.3, "type=wall").values_of("pid") == {witness.pid}
