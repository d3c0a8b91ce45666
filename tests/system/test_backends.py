"""A Kubernetes node pushes to backends that refuse a part, and the dashboard reads the result."""

import contextlib
import itertools
import secrets
import time
import uuid
from collections import Counter
from types import SimpleNamespace

import pytest

from harness import dashboard
from harness.backends import Elastic, Pyroscope
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.receiver import Receiver, read_otlp, read_pyroscope
from harness.waiting import wait_until
from harness.workload import Workload

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PROGRAMS = {"shop": "three_paths", "bank": "three_waits"}


def start_pod(stack, node, var, namespace):
    """Its container is called app. The pause container and conmon have no names."""
    pod = stack.enter_context(
        Cgroup(node, f"kubepods-pod{str(uuid.uuid4()).replace('-', '_')}.slice"))
    app_id = secrets.token_hex(32)
    (var / f"log/containers/web-1_{namespace}_app-{app_id}.log").touch()
    for prefix in "crio", "crio-conmon":
        stack.enter_context(Cgroup(pod, f"{prefix}-{secrets.token_hex(32)}.scope")).start(
            "sleep", "infinity")
    return Workload(stack.enter_context(Cgroup(pod, f"crio-{app_id}.scope")), PROGRAMS[namespace])


def refusing(status, turns):
    counter = itertools.count()
    return lambda _: status if next(counter) in turns else None


def await_pushes(dwell, target, backend, until_ns):
    """Returns what the backend has up to a time after `until_ns`, and the history of that time."""
    def stored_until_ns():
        return max((series.profile.end_ns for series in backend.stored), default=0)

    wait_until(lambda: stored_until_ns() > until_ns, "the latest windows arrive")
    end_ns = stored_until_ns()

    def has_sent_all():
        metrics = dwell.metrics()
        start_ns = min(series.profile.start_ns for series in backend.stored)
        delivered_s = metrics[f'dwell_push_delivered_seconds_total{{target="{target}"}}']
        return (delivered_s > (end_ns - start_ns) / 1e9 - 1
                and not metrics[f'dwell_push_backlog_seconds{{target="{target}"}}'])

    wait_until(has_sent_all, "all is sent")
    return SimpleNamespace(
        history=dwell.recall(f"from=0&to={end_ns / 1e9:.6f}&type=wall"), metrics=dwell.metrics(),
        series=[series for series in backend.stored if series.profile.start_ns < end_ns - 1e8])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    var = tmp_path_factory.mktemp("var")
    (var / "log/containers").mkdir(parents=True)
    backends = {"api": Pyroscope(read_pyroscope, refusing(429, {1, 4})),
                "otlp": Pyroscope(read_otlp, refusing(500, {0, 3})), "elastic": Elastic()}
    with contextlib.ExitStack() as stack:
        urls = {name: stack.enter_context(Receiver(default=backend)).url
                for name, backend in backends.items()}
        node = stack.enter_context(Cgroup(name=f"dwelltest{time.time_ns()}.slice"))
        workloads = [start_pod(stack, node, var, namespace) for namespace in PROGRAMS]

        def start(*flags):
            return stack.enter_context(Daemon("--cgroup", node.path, *flags, wrapper=(
                "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /var && exec "$@"', var)))

        both = start("--pyroscope-url", urls["api"], "--otlp-url", urls["otlp"])
        daemons = {"api": both, "otlp": both, "elastic": start("--otlp-url", urls["elastic"])}
        for workload in workloads:
            workload.run(0.5)
        done_ns = time.time_ns()
        return {name: await_pushes(daemons[name], "pyroscope" if name == "api" else "otlp", backend,
                                   done_ns) for name, backend in backends.items()}


def stack_weights(profile):
    return profile.weight_by(lambda sample: tuple(sample.names))


def test_a_rate_limit_that_stores_a_part_counts_no_time_twice_and_loses_none(run):
    stored = sum((stack_weights(series.profile) for series in run["api"].series), Counter())
    assert stored == stack_weights(run["api"].history)
    assert run["api"].metrics['dwell_push_retried_requests_total{target="pyroscope"}'] == 2


def test_storage_that_is_down_behind_otlp_loses_no_time(run):
    stored_ns = sum(series.profile.weight * (series.period_ns or 1)
                    for series in run["otlp"].series)
    assert stored_ns == pytest.approx(run["otlp"].history.weight, abs=50e6)
    assert not run["otlp"].metrics['dwell_push_rejected_seconds_total{target="otlp"}']


def test_elastic_gets_an_event_for_each_cpu_sample_though_it_refuses_waits(run):
    pushed, history = run["elastic"].series, run["elastic"].history
    samples = [(sample, series) for series in pushed for sample in series.profile.samples]
    assert sum(sample.values[0] * series.period_ns for sample, series in samples) == pytest.approx(
        history.where(state="running").weight, abs=len(pushed) * pushed[0].period_ns / 2)
    for sample, series in samples:
        [time_ns] = sample.times_ns
        assert series.profile.start_ns <= time_ns < series.profile.end_ns
    assert not run["elastic"].metrics['dwell_push_rejected_seconds_total{target="otlp"}']
    assert {series.labels.get("k8s.namespace.name") for series in pushed} >= {"shop"}


def test_containers_without_names_are_one_service_for_all_pods(run):
    names = {series.labels["service_name"] for series in run["api"].series}
    assert names >= {"app", "sleep"} and not any(".scope" in name for name in names)


def dashboard_rows(pushed):
    """The labels that Pyroscope derives for each sample."""
    for series in pushed:
        own = {"service_name": series.labels.get("service.name"), **series.labels}
        for sample in series.profile.samples:
            kind = CPU if sample.labels["state"] == "running" else "waits"
            yield {**sample.labels, **own, "__profile_type__": kind}


@pytest.mark.parametrize("protocol", ["api", "otlp"])
def test_the_dashboard_keeps_each_namespaces_app_apart(run, protocol):
    rows = list(dashboard_rows(run[protocol].series))
    for title, query in dashboard.queries("pyroscope", service="app", namespace="shop"):
        if "build:" not in title:
            assert {row["k8s_namespace"] for row in rows
                    if dashboard.selects(query["labelSelector"], row)} == {"shop"}, title
        if "service_name" in query["groupBy"]:
            lines = {tuple(map(row.get, query["groupBy"])) for row in rows
                     if row["service_name"] == "app"}
            assert len(lines) == len(PROGRAMS), title


@pytest.mark.parametrize("protocol", ["api", "otlp"])
@pytest.mark.parametrize("variable", ["old_build", "new_build"])
def test_the_lists_of_builds_follow_the_chosen_service(run, protocol, variable):
    label, selector = dashboard.lists(service="app", namespace="shop")[variable]
    listed = {labels.get(label) for labels in dashboard_rows(run[protocol].series)
              if dashboard.selects(selector, labels)}
    assert listed == run[protocol].history.where(comm="three_paths").values_of("build_id")
