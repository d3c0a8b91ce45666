"""Pushing, against servers that fail on cue. tests/unit/push_test.c has the long outages."""

import base64
import json
import os
import signal
import socket
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from harness import DWELL, pprof
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.receiver import Answer, Receiver, make_tls, read_otlp, read_pyroscope
from harness.waiting import wait_until
from harness.workload import Workload

PASSWORD = "correct horse"


def push_metric(dwell, name, target):
    return dwell.metrics()[f'dwell_push_{name}{{target="{target}"}}']


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A daemon stops while both servers hang. The next finds them failing, and then well."""
    directory = tmp_path_factory.mktemp("push")
    (directory / "password").write_bytes(f"\ufeffuser:{PASSWORD}\r\n".encode())
    (directory / "token").write_text("a-token\n")
    (directory / "tenant").write_text("team-a\n")
    run = SimpleNamespace()
    with (Cgroup() as scope, Receiver(default=Answer(0), tls=make_tls(directory)) as pyroscope,
          Receiver(default=Answer(0)) as otlp):
        def start():
            return Daemon("--cgroup", scope.path, "--label", "env=a \"b\"", "--label=version=2",
                          "--pyroscope-url", pyroscope.url + "/", "--otlp-url", otlp.url,
                          "--pyroscope-auth-file", directory / "password",
                          "--pyroscope-tenant-file", directory / "tenant",
                          "--pyroscope-ca-file", directory / "ca.pem",
                          "--otlp-auth-file", directory / "token", data_dir=directory / "data")

        with start() as dwell:
            workload = Workload(scope, "three_paths")
            workload.run(1)
            wait_until(lambda: pyroscope.pushes and otlp.pushes, "both servers hang")
            run.while_hanging = dwell.profile(1, "type=wall")
            run.threads = json.loads(dwell.get("/threads").text)["threads"]
            run.metrics = dwell.get("/metrics").text
            os.kill(dwell.pid, signal.SIGTERM)
            # A request's own limit is 30 s.
            dwell.process.wait(10)

        pyroscope.default = otlp.default = Answer()
        pyroscope.script = [Answer(429, {"Retry-After": "2"}), Answer(500)]
        otlp.script = [Answer(503), Answer(429)]
        for receiver in pyroscope, otlp:
            receiver.pushes.clear()
        with start() as dwell:
            for target in "pyroscope", "otlp":
                wait_until(lambda: push_metric(dwell, "delivered_seconds_total", target)
                           and not push_metric(dwell, "backlog_seconds", target),
                           f"{target} has caught up")
            run.retried = push_metric(dwell, "retried_requests_total", "pyroscope")
        with Daemon("--cgroup", scope.path, data_dir=directory / "data") as dwell:
            pushed = [series for push in pyroscope.accepted()
                      for series in read_pyroscope(push.body)]
            end_ns = max(series.profile.end_ns for series in pushed)
            run.history = pprof.decode(
                dwell.get(f"/profile?type=wall&from=0&to={end_ns / 1e9:.6f}").body)
    run.pyroscope, run.otlp, run.pushed = pyroscope, otlp, pushed
    return run


def test_hanging_servers_hold_up_neither_collection_nor_requests(run):
    assert run.while_hanging.where(comm="three_paths").weight > 0.9 * run.while_hanging.duration_ns


def test_pyroscope_gets_every_window_once_over_a_restart(run):
    weights = Counter()
    for series in run.pushed:
        weights += series.profile.weight_by(lambda s: (s.labels["state"], *s.names))
    assert weights == run.history.weight_by(lambda s: (s.labels["state"], *s.names))
    assert run.history.under("main", "heavy_path").weight


def test_otlp_carries_the_same_stacks_and_figures(run):
    pushed = [series for push in run.otlp.accepted() for series in read_otlp(push.body)]
    cpu = max(pushed, key=lambda series: series.profile.under("heavy_path").where(
        state="running").weight)
    [same] = [series.profile for series in run.pushed if series.profile.start_ns
              == cpu.profile.start_ns and series.labels["__name__"] == "process_cpu"
              and series.labels["service_name"] == "three_paths"]
    assert cpu.profile.sample_types == ["samples/count"]
    assert cpu.profile.under("main", "heavy_path").weight == same.under("main", "heavy_path").count
    assert {series.profile.sample_types[0] for series in pushed} == {"samples/count",
                                                                     "off_cpu/nanoseconds"}
    assert cpu.labels == {"service.name": "three_paths", "host.name": socket.gethostname(),
                          "host": socket.gethostname(), "env": 'a "b"', "version": "2"}


def test_series_have_host_service_and_no_labels_of_high_cardinality(run):
    assert "three_paths" in {series.labels["service_name"] for series in run.pushed}
    assert {series.labels["__name__"] for series in run.pushed} == {"process_cpu", "offcpu"}
    for series in run.pushed:
        assert series.labels.items() >= {"host": socket.gethostname(), "env": 'a "b"',
                                         "__delta__": "false"}.items()
    assert {name for series in run.pushed for sample in series.profile.samples
            for name in sample.labels} == {"state", "reason", "idle", "build_id"}


def test_retries_wait_as_the_server_asks(run):
    first, second, third = run.pyroscope.pushes[:3]
    assert second.time_s - first.time_s >= 2
    assert third.time_s - second.time_s >= 0.5
    assert run.retried == 2


def test_credentials_go_to_their_own_target(run):
    pyroscope, otlp = run.pyroscope.pushes[0], run.otlp.pushes[0]
    assert pyroscope.path == "/push.v1.PusherService/Push"
    assert pyroscope.headers["Authorization"] == "Basic " + base64.b64encode(
        f"user:{PASSWORD}".encode()).decode()
    assert pyroscope.headers["X-Scope-OrgID"] == "team-a"
    assert otlp.path == "/v1development/profiles"
    assert otlp.headers["Authorization"] == "Bearer a-token"
    assert "X-Scope-OrgID" not in otlp.headers


def test_labels_are_on_all_output(run):
    assert run.while_hanging.values_of("env") == {'a "b"'}
    assert 'Labelled env=a "b", version=2.' in run.while_hanging.comments
    assert {thread["labels"]["version"] for thread in run.threads} == {"2"}
    assert 'dwell_labels_info{env="a \\"b\\"",version="2"} 1\n' in run.metrics


def test_a_stop_pushes_the_last_window_but_not_to_a_stranger(scope, tmp_path):
    with Receiver() as trusted, Receiver(tls=make_tls(tmp_path)) as stranger:
        def has_pushed():
            with Daemon("--cgroup", scope.path, "--otlp-url", trusted.url,
                        "--pyroscope-url", stranger.url):
                Workload(scope, "three_paths").run(0.2)
            return any(series.profile.under("main").samples
                       for push in trusted.pushes for series in read_otlp(push.body))

        # On a busy machine the moment that a stop allows can pass.
        wait_until(has_pushed, "a stop has pushed")
    assert not stranger.pushes


def test_a_daemon_that_does_not_push_loads_no_libcurl(dwell):
    with open(f"/proc/{dwell.server_pid}/maps") as maps:
        assert "libcurl" not in maps.read()


@pytest.mark.parametrize("flags, cause", [
    (["--otlp-url", "https://user:hidden@127.0.0.1"], "credentials in a file"),
    (["--pyroscope-url", "127.0.0.1:4040"], "starts with http://"),
    (["--otlp-auth-file", "token"], "without --otlp-url"),
    (["--label", "comm=x"], "which dwell sets itself"),
    (["--label", "a.b=x"], "letters, digits and underscores"),
    (["--label", "a=1", "--label", "a=2"], "only one value for a"),
    (["--push-labels", "pid"], "no numbers"),
])
def test_bad_flags_are_refused_with_their_cause(scope, flags, cause):
    result = subprocess.run([DWELL, "serve", "--cgroup", scope.path, *flags], text=True,
                            capture_output=True, timeout=60)
    assert result.returncode == 2 and cause in result.stderr and "hidden" not in result.stderr
