"""CPU profiles against the workload's own clocks."""

import pytest

from harness import IN_GUEST, SECOND
from harness.daemon import Daemon
from harness.tolerance import cpu_time
from harness.watching import watch
from harness.workload import Workload

PATHS = {
    "heavy_ns": ("main", "heavy_path", "shared_leaf"),
    "medium_ns": ("main", "medium_path", "medium_step", "shared_leaf"),
    "light_ns": ("main", "light_path", "library_entry", "library_leaf"),
}


@pytest.mark.guest
@pytest.mark.shares_daemon
def test_three_call_paths_get_their_shares_and_the_total_is_the_kernels(dwell, scope):
    workload = Workload(scope, "three_paths")
    seconds = 4 if IN_GUEST else 2
    profile, truth = dwell.observe(lambda: workload.run(seconds), seconds)

    assert profile.weight == cpu_time(truth, rel=0.05)
    stolen = truth["stolen_ns"] / profile.weight
    for clock, path in PATHS.items():
        share = profile.under(*path).weight / profile.weight
        assert share == pytest.approx(truth[clock] / truth["cpu_ns"], abs=0.04 + stolen), profile
    assert profile.under("_start").weight >= 0.99 * profile.weight
    files = {frame.file for sample in profile.samples for frame in sample.frames
             if frame.name == "library_leaf"}
    assert files == {str(workload.path.with_name("libburn.so"))}


@pytest.mark.parametrize("flags, hertz", [((), 99), (("--frequency", 250), 250)])
def test_a_sample_weighs_one_period_of_the_frequency(scope, flags, hertz):
    workload = Workload(scope, "three_paths")
    with Daemon("--cgroup", scope.path, *flags) as dwell:
        profile = watch(dwell, lambda: workload.run(0.3))
    assert profile.weight / profile.count == pytest.approx(SECOND / hertz, rel=0.01)


def test_a_timer_at_the_frequency_does_not_keep_step_with_the_samples(scope):
    workload = Workload(scope, "metronome")
    with Daemon("--cgroup", scope.path, "--frequency", 100) as dwell:
        profile, _ = dwell.observe(lambda: workload.run(5), 5)
    for chore in "first_chore", "second_chore":
        assert profile.under(chore).weight == pytest.approx(SECOND, rel=0.4), profile


@pytest.mark.parametrize("slowness", [1, 1 + 1 / 256])
def test_rounds_as_long_as_a_tick_get_their_true_shares(scope, slowness):
    workload = Workload(scope, "thirds", round(SECOND / 1000 * slowness))
    with Daemon("--cgroup", scope.path, "--frequency", 1000) as dwell:
        profile, truth = dwell.observe(lambda: workload.run(3), 3)
    for phase, cpu_ns in truth.items():
        assert profile.under(phase).weight / profile.weight == pytest.approx(
            cpu_ns / sum(truth.values()), abs=0.1), profile
