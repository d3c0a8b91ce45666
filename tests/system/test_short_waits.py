"""With too many waits to take every stack, long ones stay exact and short ones unbiased."""

import os

import pytest

from harness import SECOND
from harness.stacks import await_tables
from harness.waits import share
from harness.workload import Workload


@pytest.mark.alone
@pytest.mark.native_speed
def test_stalls_are_exact_and_short_waits_in_proportion_beside_a_storm_of_switches(dwell, scope):
    storm = Workload(scope, "ping_pong")
    # The storm takes the last CPU, and the waiter would slow it down there.
    first_cpu = min(os.sched_getaffinity(0))
    waiter = Workload(scope, "three_waits", wrapper=("taskset", "--cpu-list", first_cpu))

    def run_both():
        storm.begin(6)
        return waiter.run(6), storm.truth()

    profile, (truth, load) = dwell.observe(run_both, 6, "type=offcpu")
    wall = dwell.recall(f"{profile.range}&type=wall")
    assert load["switches"] * SECOND / load["wall_ns"] >= 100_000, "too slow a machine for the test"

    stalls = profile.under("stall")
    assert stalls.where(state="blocked").count == truth["stalls"] == 10
    assert stalls.weight == pytest.approx(truth["stall_ns"], rel=0.02)

    brief, medium = wall.under("brief_waits"), wall.under("medium_wait")
    assert brief.weight + medium.weight == pytest.approx(
        truth["brief_ns"] + truth["medium_ns"], rel=0.05)
    assert brief.weight / (brief.weight + medium.weight) == pytest.approx(
        truth["brief_ns"] / (truth["brief_ns"] + truth["medium_ns"]), abs=0.05)
    blocked = profile.where(state="blocked")
    assert blocked.under("brief_waits").count == pytest.approx(truth["briefs"], rel=0.25)
    assert blocked.under("medium_wait").count == pytest.approx(truth["mediums"], rel=0.25)


def test_repeated_stops_keep_their_reason_when_the_budget_has_no_stacks_for_them(scope, serve):
    dwell = serve("--cgroup", scope.path, "--offcpu-budget", "0.01%")
    workload = Workload(scope, "reasons")
    await_tables(dwell)
    workload.begin(600)
    dwell.glance(1)
    waits = dwell.glance(2, "type=offcpu&state=blocked")
    assert share(waits.where(thread="stopped"), reason="stopped") == 1, waits
