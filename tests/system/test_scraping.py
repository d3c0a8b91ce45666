"""The examples of deploy/scrape at work: a real Prometheus, and a scraper with Parca's parser and
rules that `make interop-fleet` builds."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

import pytest

from harness import dashboard, scrapers
from harness.daemon import Daemon, Request
from harness.dashboard import DEPLOY
from harness.waiting import read_line, wait_until
from harness.workload import Workload

pytestmark = pytest.mark.fleet

TYPES = {"process_cpu": "process_cpu:cpu:nanoseconds:cpu:nanoseconds:delta",
         "offcpu": "offcpu:offcpu:nanoseconds:offcpu:nanoseconds:delta"}


def parca(dwell, scrape, target):
    kind, *lines = subprocess.check_output(
        [Path(os.environ["DWELL_FLEET"]) / "parca", scrape.name,
         f"http://127.0.0.1:{dwell.port}{target}"], text=True).splitlines()
    weights = Counter()
    for stack, weight in (line.rsplit(" ", 1) for line in lines):
        weights[stack] += int(weight)
    return kind, weights


@pytest.mark.parametrize("scrape", scrapers.parca(), ids=lambda scrape: scrape.name)
def test_parcas_rules_accept_a_scrape_with_its_stacks_and_total(scope, serve, scrape):
    dwell = serve("--cgroup", scope.path, "--frequency", 9973, "--label", "env=prod")
    assert parca(dwell, scrape, scrape.target(1)) == (TYPES[scrape.name], {})

    workloads = [Workload(scope, name) for name in ("many_stacks", "three_waits")]
    for workload in workloads:
        workload.begin(20)
    kind, live = parca(dwell, scrape, scrape.target(10))
    assert kind == TYPES[scrape.name] and any(";main;" in stack for stack in live)

    period = f"&from=0&to={dwell.profile(1).start_ns / 1e9 - 0.5:.3f}"
    whole = dwell.get("/profile?format=folded&type=" + scrape.name.removeprefix("process_")
                      + period).text.splitlines()
    _, weights = parca(dwell, scrape, scrape.without_time() + period)
    assert weights.total() == sum(int(line.split()[-1]) for line in whole) > 0


def test_prometheus_loads_the_rules_and_answers_each_panel(scope, outside, tmp_path):
    shutil.copytree(DEPLOY, tmp_path / "deploy")
    config, token = tmp_path / "deploy/scrape/prometheus.yaml", tmp_path / "deploy/scrape/token"
    token.touch(0o600)
    token.write_text("the-token-of-this-test\n")
    with Daemon("--cgroup", scope.path, "--token-file", token) as dwell:
        Workload(scope, "three_waits").begin(60)
        Workload(scope, "three_paths").begin(60)
        config.write_text(config.read_text().replace("dwell-host:9747", f"127.0.0.1:{dwell.port}")
                          .replace("30s", "1s"))
        prometheus = outside.start("prometheus", f"--config.file={config}",
                                   f"--storage.tsdb.path={tmp_path}/data", "--log.format=json",
                                   "--web.listen-address=127.0.0.1:0", stderr=subprocess.PIPE)
        log = {}
        while "Server is ready to receive web requests." not in log or "Listening on" not in log:
            entry = json.loads(read_line(prometheus.stderr))
            log[entry.get("msg")] = entry
        port = int(log["Listening on"]["address"].rpartition(":")[2])

        def ask(route, **parameters):
            return json.loads(Request(port, f"/api/v1/{route}?{urlencode(parameters)}").body())

        def has_figures(query):
            results = ask("query", query=query)["data"]["result"]
            return results and all(result["value"][1] != "NaN" for result in results)

        assert sum(len(group["rules"]) for group in ask("rules")["data"]["groups"]) == (
            DEPLOY / "alerts.yaml").read_text().count("- alert:")
        for title, target in dashboard.queries("prometheus"):
            wait_until(lambda: has_figures(target["expr"]), f"{title} has figures")
        assert has_figures('up{job="dwell"} == 1')
