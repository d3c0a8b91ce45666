"""/healthz and /metrics."""

import re

import pytest

from harness import SECOND
from harness.memory import measure_memory
from harness.tolerance import between, cpu_time
from harness.workload import Workload


def test_healthz_is_200_once_dwell_says_that_it_listens(dwell):
    assert dwell.get("/healthz").status == 200


def test_metrics_follow_the_conventions_of_prometheus(dwell):
    text = dwell.get("/metrics").text
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", text, re.MULTILINE))
    assert set(re.findall(r"^# HELP (\S+) .+$", text, re.MULTILINE)) == set(types)
    assert {series.partition("{")[0] for series in dwell.metrics()} == set(types)
    for name, kind in types.items():
        assert re.fullmatch(r"dwell_[a-z0-9_]+", name)
        assert name.endswith("_total") == (kind == "counter"), name


def test_metrics_count_the_samples_and_their_walks_and_lose_nothing(dwell, scope):
    workload = Workload(scope, "three_paths")
    dwell.cut()
    before = dwell.metrics()
    profile, truth = dwell.observe(lambda: workload.run(1))
    metrics = {series: value - before.get(series, 0) for series, value in dwell.metrics().items()}
    samples = metrics['dwell_samples_total{state="running"}']

    # One sample makes up for all ticks that the hypervisor has taken.
    assert samples == between(profile.count * (1 - truth["stolen_ns"] / profile.weight),
                              profile.count, rel=0.05)
    assert metrics['dwell_profiled_seconds_total{state="running"}'] * SECOND == cpu_time(
        truth, rel=0.1)
    assert metrics['dwell_walks_total{end="root"}'] >= 0.99 * samples
    assert metrics['dwell_walks_total{end="too_deep"}'] == 0
    assert metrics['dwell_lost_seconds_total{state="running"}'] == 0


def test_metrics_show_the_use_of_maps_and_dwells_own_cost(dwell, scope):
    Workload(scope, "mixed")
    dwell.cut()
    dwell.glance(0.3)
    metrics = dwell.metrics()

    for unit, name in ("entries", "counts"), ("entries", "processes"), ("bytes", "tables"):
        assert 0 < metrics[f'dwell_map_used_{unit}{{map="{name}"}}'] <= metrics[
            f'dwell_map_capacity_{unit}{{map="{name}"}}']
    reported_s = sum(metrics[f'dwell_cpu_seconds_total{{part="{part}"}}']
                     for part in ("daemon", "helpers"))
    assert reported_s == pytest.approx(dwell.cgroup.cpu_ns() / SECOND, rel=0.1, abs=0.05)
    reported_bytes = sum(value for series, value in metrics.items()
                         if series.startswith("dwell_memory_bytes"))
    assert reported_bytes == pytest.approx(measure_memory(dwell.cgroup).total, rel=0.2)
