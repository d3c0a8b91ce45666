"""Three daemons push through an outage of a minute: to a real OpenTelemetry Collector, and to a
receiver made of Pyroscope's own protocol package. `make interop-fleet` builds both."""

import contextlib
import json
import os
import subprocess
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import dashboard, pprof
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.receiver import free_port
from harness.waiting import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.fleet

HOSTS = {"paths": ("three_paths", 99), "waits": ("three_waits", 99),
         "stacks": ("many_stacks", 9973)}
OUTAGE_S = 60


@contextlib.contextmanager
def peers(directory, ports):
    programs = Path(os.environ["DWELL_FLEET"])
    (directory / "collector.yaml").write_text(json.dumps({
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{ports[1]}"}}}},
        "exporters": {"file": {"path": str(directory / "otlp.json"), "append": True}},
        "service": {"pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}}}}))
    processes = [
        subprocess.Popen([programs / "pyroscope", f"127.0.0.1:{ports[0]}",
                          directory / "pyroscope.json"]),
        subprocess.Popen([programs / "collector", "--feature-gates=service.profilesSupport",
                          f"--config=file:{directory}/collector.yaml"])]
    try:
        yield
    finally:
        for process in processes:
            process.terminate()
            process.wait()


def read_pyroscope(path):
    """Gives a row for each value, with the labels and the profile type that the server derives."""
    for line in map(json.loads, path.read_text().splitlines()):
        profile, labels = line["profile"], {item["name"]: item["value"] for item in line["labels"]}
        strings = profile["string_table"]
        names = {item["id"]: strings[item["name"]] for item in profile["function"]}
        frames = {item["id"]: [names[line["function_id"]] for line in item["line"]]
                  for item in profile["location"]}
        period, *types = (f"{strings[item['type']]}:{strings[item['unit']]}"
                          for item in [profile["period_type"], *profile["sample_type"]])
        for sample in profile["sample"]:
            own = {strings[item["key"]]: strings[item["str"]] for item in sample["label"]}
            stack = tuple(name for place in sample["location_id"] for name in frames[place])[::-1]
            for kind, value in zip(types, sample["value"]):
                yield SimpleNamespace(type=f"{labels['__name__']}:{kind}:{period}", stack=stack,
                                      labels=own | labels, value=value,
                                      start_ns=profile["time_nanos"])


def read_collector(path):
    for request in map(json.loads, path.read_text().splitlines()):
        tables = request["dictionary"]
        strings = tables["stringTable"]
        names = [strings[item.get("nameStrindex", 0)] for item in tables["functionTable"]]
        for entry in request["resourceProfiles"]:
            labels = {strings[item["keyStrindex"]]: strings[item["value"]["stringValueStrindex"]]
                      for item in entry["resource"]["attributes"]}
            for profile in entry["scopeProfiles"][0]["profiles"]:
                for sample in profile["samples"]:
                    stack = tuple(names[line["functionIndex"]] for index
                                  in tables["stackTable"][sample["stackIndex"]]["locationIndices"]
                                  for line in tables["locationTable"][index]["lines"])[::-1]
                    yield SimpleNamespace(
                        type=strings[profile["sampleType"]["typeStrindex"]],
                        stack=stack, labels=labels, value=int(sample["values"][0]),
                        start_ns=int(profile["timeUnixNano"]))


def has_caught_up(dwell, least_s):
    metrics = dwell.metrics()
    return all(metrics[f'dwell_push_delivered_seconds_total{{target="{target}"}}'] > least_s
               and not metrics[f'dwell_push_backlog_seconds{{target="{target}"}}']
               for target in ("pyroscope", "otlp"))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    directory, ports = tmp_path_factory.mktemp("fleet"), (free_port(), free_port())
    with contextlib.ExitStack() as stack:
        daemons, workloads = {}, []
        with peers(directory, ports):
            for host, (name, frequency) in HOSTS.items():
                scope = stack.enter_context(Cgroup())
                daemons[host] = stack.enter_context(Daemon(
                    "--cgroup", scope.path, "--frequency", frequency, "--label", f"host={host}",
                    "--pyroscope-url", f"http://127.0.0.1:{ports[0]}",
                    "--otlp-url", f"http://127.0.0.1:{ports[1]}"))
                workloads.append(Workload(scope, name))
                workloads[-1].begin(12)
            for dwell in daemons.values():
                wait_until(lambda: has_caught_up(dwell, 0), "the first window has arrived")
        for workload in workloads:
            workload.truth()
            workload.begin(5)
        time.sleep(OUTAGE_S)
        end_ns = time.time_ns()
        with peers(directory, ports):
            # The back-off has grown to about the length of the outage.
            deadline = time.monotonic() + 4 * OUTAGE_S
            while not all(has_caught_up(dwell, OUTAGE_S + 10) for dwell in daemons.values()):
                assert time.monotonic() < deadline
                time.sleep(1)
        histories = {host: pprof.decode(dwell.get(
            f"/profile?type=wall&from=0&to={end_ns / 1e9 - 10:.3f}").body)
            for host, dwell in daemons.items()}
        for host, dwell in daemons.items():
            print(host, {name: value for name, value in dwell.metrics().items()
                         if name.startswith(("dwell_push", "dwell_samples")) and value})

    def within_history(rows):
        return [row for row in rows if row.start_ns < histories[row.labels["host"]].end_ns - 1e8]

    return SimpleNamespace(histories=histories,
                           pyroscope=within_history(read_pyroscope(directory / "pyroscope.json")),
                           otlp=within_history(read_collector(directory / "otlp.json")))


def by_stack(rows):
    weights = Counter()
    for row in rows:
        weights[row.stack] += row.value
    return weights


@pytest.mark.parametrize("host", HOSTS)
def test_the_dashboards_queries_give_each_hosts_stacks_and_totals(fleet, host):
    history = fleet.histories[host]
    [build] = history.where(comm=HOSTS[host][0]).under("main").values_of("build_id") - {None}
    assert history.duration_ns > OUTAGE_S * 1e9
    for title, query in dashboard.queries("pyroscope", host=host, old_build=build, new_build=build):
        is_cpu = "wait" not in title.lower()
        wanted = history.keep(lambda sample: (sample.labels["state"] == "running") == is_cpu)
        wanted = wanted.where(idle="false", **({"build_id": build} if "build:" in title else {}))
        found = by_stack(row for row in fleet.pyroscope if row.type == query["profileTypeId"]
                         and dashboard.selects(query["labelSelector"], row.labels))
        assert found and found == +wanted.weight_by(lambda s: tuple(s.names)), title
        # test_backends.py has the namespaces.
        for label in set(query["groupBy"]) - {"k8s_namespace"}:
            assert any(label in row.labels for row in fleet.pyroscope), title


@pytest.mark.parametrize("host", HOSTS)
def test_no_window_is_missing_after_the_outage(fleet, host):
    waits = fleet.histories[host].keep(lambda sample: sample.labels["state"] != "running")
    for rows, kind in ((fleet.pyroscope, "offcpu:offcpu:"), (fleet.otlp, "off_cpu")):
        assert by_stack(row for row in rows if row.labels["host"] == host and row.type.startswith(
            kind)) == +waits.weight_by(lambda sample: tuple(sample.names))
    assert fleet.histories[host].where(state="running").weight == pytest.approx(
        sum(row.value for row in fleet.otlp if (row.labels["host"], row.type) == (host, "samples"))
        * 1e9 / HOSTS[host][1], rel=0.001)
