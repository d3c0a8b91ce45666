"""The files of deploy/ that feed a fleet, against what a daemon really serves."""

import gzip
import re
import subprocess

import pytest
import yaml

from harness import DWELL, dashboard, pprof, scrapers
from harness.cgroup import Cgroup
from harness.daemon import Daemon, Request
from harness.dashboard import DEPLOY
from harness.waiting import wait_until
from harness.workload import Workload

RULES = [rule for group in yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]
         for rule in group["rules"]]
PANELS = [target["expr"] for _, target in dashboard.queries("prometheus")]


@pytest.fixture(scope="module")
def busy():
    """A daemon whose history has more stacks than a scrape may."""
    with Cgroup() as scope, Daemon("--frequency", 9973, "--cgroup", scope.path,
                                   "--label", "env=a\\b") as dwell:
        workload = Workload(scope, "many_stacks")
        wait_until(lambda: workload.run(1) and len(dwell.get(
            "/profile?last=1h&format=folded").text.splitlines()) > 5500, "there are many stacks")
        yield dwell


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_passes_the_metrics(busy):
    promtool("check", "metrics", input=busy.get("/metrics").text)


def test_promtool_passes_the_rules_the_panels_and_the_example(tmp_path):
    (tmp_path / "panels.yaml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": [
        {"record": f"panel_{number}", "expr": query} for number, query in enumerate(PANELS)]}]}))
    promtool("check", "rules", DEPLOY / "alerts.yaml", tmp_path / "panels.yaml")
    promtool("check", "config", "--syntax-only", DEPLOY / "scrape/prometheus.yaml")


def test_rules_and_panels_select_only_series_that_dwell_serves(busy):
    served = [(series.split("{")[0], dict(re.findall(r'(\w+)="(.*?)"', series)))
              for series in busy.metrics()]
    for query in PANELS + [rule["expr"] for rule in RULES]:
        selectors = re.findall(r"(dwell_\w+)(\{.*?\})?", query)
        assert selectors
        for name, selector in selectors:
            assert any(name == own and dashboard.selects(selector, labels)
                       for own, labels in served), query


def test_a_growing_backlog_raises_its_alert(tmp_path):
    (tmp_path / "test.yaml").write_text(yaml.dump({
        "rule_files": [str(DEPLOY / "alerts.yaml")],
        "tests": [{"interval": "1m", "input_series": [
            {"series": 'dwell_push_backlog_seconds{instance="a"}', "values": "0+60x30"},
            {"series": 'dwell_push_backlog_seconds{instance="b"}', "values": "10x30"}],
            "promql_expr_test": [{
                "expr": 'count by (instance) (ALERTS{alertstate="firing"})', "eval_time": "25m",
                "exp_samples": [{"labels": '{instance="a"}', "value": 1}]}]}]}))
    promtool("test", "rules", tmp_path / "test.yaml")


def test_the_example_scrapes_fit_their_scrapers(busy):
    scrapes = [*scrapers.parca(), *scrapers.alloy()]
    assert [scrape.name for scrape in scrapes] == ["process_cpu", "offcpu"] * 2
    live = [Request(busy.port, scrape.target(1), 1) for scrape in scrapes]
    for scrape, request in zip(scrapes, live):
        kind = scrape.name.removeprefix("process_")
        assert request.profile().sample_types[-1] == f"{kind}/nanoseconds"
        reply = busy.get(scrape.without_time() + "&last=1h")
        plain = gzip.decompress(reply.body)
        message = pprof.Message(plain)
        assert reply.headers["Content-Type"] == "application/octet-stream"
        assert len(plain) < 2 << 20 and 0 < len(message.fields[2]) <= 5000
        # Parca looks up mappings, locations and functions by position.
        for table in 3, 4, 5:
            ids = [item.number(1) for item in message.messages(table)]
            assert ids == list(range(1, len(ids) + 1))


def test_dwell_takes_the_arguments_of_the_daemonset():
    pod = yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    # Flags are checked before help is given.
    subprocess.run([DWELL, *pod["containers"][0]["args"], "--help"], check=True,
                   capture_output=True)
