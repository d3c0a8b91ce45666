"""Everything inside the scope appears, and nothing outside it."""

from pathlib import Path

import pytest

from harness import DWELL
from harness.cgroup import Cgroup
from harness.waiting import wait_until
from harness.workload import Workload, workload_path


def pids_seen(dwell):
    return dwell.glance(0.2, "type=wall").values_of("pid")


def test_a_cgroup_covers_its_subtree_and_nothing_else(scope, outside, serve):
    Workload(outside, "mixed")
    early = Workload(scope, "mixed")
    dwell = serve("--cgroup", scope.path)
    Workload(outside, "mixed")
    with Cgroup(scope) as below:
        late = Workload(below, "mixed")
        assert pids_seen(dwell) == {early.pid, late.pid}


def test_a_process_that_moves_between_cgroups_enters_and_leaves_the_scope(scope, outside, serve):
    leaving, entering = Workload(scope, "mixed"), Workload(outside, "mixed")
    dwell = serve("--cgroup", scope.path)
    outside.adopt(leaving.pid)
    scope.adopt(entering.pid)
    dwell.glance(0.5)
    assert pids_seen(dwell) == {entering.pid}


def test_a_cgroup_is_still_profiled_after_it_is_recreated(dwell, scope):
    Workload(scope, "mixed")
    scope.remove()
    scope.path.mkdir()
    successor = Workload(scope, "mixed")
    dwell.profile(1)
    assert pids_seen(dwell) == {successor.pid}


def test_a_pid_covers_its_present_and_future_descendants_and_nothing_else(scope, serve):
    Workload(scope, "mixed")
    # The wrapper leaves a child behind, and then becomes the forker.
    parent = Workload(scope, "forker", workload_path("burst"), 100,
                      wrapper=("sh", "-c", 'sleep 600 & exec "$@"', "sh"))
    present = scope.only_child_of(parent.pid)
    dwell = serve("--pid", parent.pid)

    profile, (future, _) = dwell.observe(lambda: (parent.run(0.1), parent.truth()), 1, "type=wall")
    assert profile.values_of("pid") == {parent.pid, present, future["pid"]}


def test_repeated_scopes_add_up(scope, outside, serve):
    by_cgroup, by_pid = Workload(scope, "mixed"), Workload(outside, "mixed")
    by_other_pid, _ = Workload(outside, "one_wait"), Workload(outside, "mixed")
    dwell = serve("--cgroup", scope.path, "--pid", by_pid.pid, "--pid", by_other_pid.pid)
    assert pids_seen(dwell) == {by_cgroup.pid, by_pid.pid, by_other_pid.pid}


def test_the_default_scope_is_the_pid_namespace_under_its_own_numbers(outside, serve):
    Workload(outside, "mixed")
    script = f'(sleep 600 | exec {workload_path("three_paths")}) >/dev/null & exec "$@"'
    dwell = serve(wrapper=("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"))
    wait_until(lambda: dwell.glance(0.1, "type=wall").under("await_round").samples, "it has begun")
    profile = dwell.glance(0.5, "type=wall")

    inner_pids = {int(Path(f"/proc/{pid}/status").read_text().split("NSpid:")[1].split("\n")[0]
                      .split()[-1]) for pid in dwell.cgroup.pids()}
    waiting = profile.where(comm="three_paths")
    assert waiting.under("main").weight == pytest.approx(profile.duration_ns, rel=0.05)
    assert waiting.values_of("pid") <= inner_pids
    assert profile.where(pid=1).values_of("exe") == {str(DWELL)}
    assert "mixed" not in profile.values_of("comm")
    assert max(profile.values_of("pid")) < 1000


@pytest.mark.guest
@pytest.mark.guest_only
def test_without_a_scope_the_whole_machine_is_profiled_but_for_its_idle_tasks(scope, serve):
    workload = Workload(scope, "mixed")
    profile = serve().profile(2, "type=wall")

    assert {1, 2, workload.pid} <= profile.values_of("pid")
    assert 0 not in profile.values_of("pid")
    kthreadd = profile.where(pid=2, comm="kthreadd").under("kthreadd")
    assert kthreadd.weight == pytest.approx(profile.duration_ns, rel=0.05)
    assert all(frame.is_kernel for sample in kthreadd.samples for frame in sample.frames)
