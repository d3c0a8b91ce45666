"""Pushes through Elastic's real exporter, which `make interop-fleet` builds, to a stand-in for
Elasticsearch."""

import gzip
import json
import os
from collections import defaultdict
from pathlib import Path

import pytest

from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.receiver import Answer, Receiver, free_port
from harness.waiting import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.fleet

FREQUENCY = 99


class Elasticsearch:
    """Keeps the documents of bulk requests by their index."""

    def __init__(self):
        self.documents = defaultdict(list)

    def __call__(self, body):
        lines = [json.loads(line) for line in gzip.decompress(body).splitlines() if line]
        items = []
        for heading, document in zip(lines[::2], lines[1::2]):
            [(action, target)] = heading.items()
            self.documents[target["_index"]].append(document)
            items.append({action: {"status": 201}})
        return Answer(200, {"X-Elastic-Product": "Elasticsearch"},
                      json.dumps({"items": items}).encode())


@pytest.mark.parametrize("mode, flags, refuses", [
    ("queue", [], False), ("direct", [], True), ("direct", ["--otlp-no-waits"], False)])
def test_each_cpu_sample_becomes_one_event(scope, mode, flags, refuses):
    elasticsearch, address = Elasticsearch(), f"127.0.0.1:{free_port()}"
    with Receiver(default=elasticsearch) as server, Cgroup() as peers:
        exporter = peers.start(Path(os.environ["DWELL_FLEET"]) / "elastic", address, server.url,
                               mode)
        with Daemon("--cgroup", scope.path, "--frequency", FREQUENCY, "--label", "host=here",
                    "--otlp-url", f"http://{address}", *flags) as dwell:
            def metric(name):
                return dwell.metrics()[f'dwell_push_{name}{{target="otlp"}}']

            workload = Workload(scope, "three_paths")
            workload.run(2)
            wait_until(workload.is_asleep, "the workload is done")
            dwell.cut()
            history = dwell.recall("last=1h")
            wait_until(lambda: metric("delivered_seconds_total") * 1e9 >= history.duration_ns,
                       "all is pushed")
            assert not metric("rejected_seconds_total")
            assert bool(metric("rejected_requests_total")) == refuses
        exporter.terminate()
        exporter.wait()

    events = elasticsearch.documents["profiling-events-all"]
    assert len(events) == pytest.approx(history.weight * FREQUENCY / 1e9, abs=2)
    assert {event["Stacktrace.sampling_frequency"] for event in events} == {FREQUENCY}
    assert {event["host.name"] for event in events} == {"here"}
    assert "three_paths" in {event["service.name"] for event in events}
    assert "heavy_path" in {name for frame in elasticsearch.documents["profiling-stackframes"]
                            for name in frame["Stackframe.function.name"]}
