"""The files of deploy/ that feed a fleet, against what a daemon really serves."""

import gzip
import re
import subprocess
import sys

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


def test_the_selectors_of_the_lists_are_promql(tmp_path):
    """Pyroscope reads them with Prometheus's parser."""
    (tmp_path / "lists.yaml").write_text(yaml.dump({"groups": [{"name": "lists", "rules": [
        {"record": name, "expr": selector}
        for name, (_, selector) in dashboard.lists().items()]}]}))
    promtool("check", "rules", tmp_path / "lists.yaml")


def test_each_step_of_each_graph_holds_whole_windows():
    """Grafana rounds a step to one of these, and makes it no shorter than the panel's interval. A
    step must also be whole scrapes of 15 s, for the rates."""
    steps_s = 1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600
    for panel in dashboard.load()["panels"]:
        if panel["type"] == "timeseries":
            interval = panel.get("interval", "15s")
            least_s = int(interval[:-1]) * {"s": 1, "m": 60}[interval[-1]]
            assert all(max(step_s, least_s) % 30 == 0 for step_s in steps_s), panel["title"]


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


def daemonset_arguments():
    pod = yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    return pod["containers"][0]["args"]


def test_dwell_takes_the_arguments_of_the_daemonset():
    # Flags are checked before help is given.
    subprocess.run([DWELL, *daemonset_arguments(), "--help"], check=True, capture_output=True)


PROBE = """
import http.client, sys
for address in sys.argv[1:]:
    connection = http.client.HTTPConnection(address, 9747, timeout=60)
    connection.request("GET", "/healthz")
    assert connection.getresponse().status == 200
"""


@pytest.mark.parametrize("setting, addresses", [
    ("conf/all/disable_ipv6", ["192.0.2.7"]),
    ("bindv6only", ["192.0.2.7", "2001:db8::7"]),
])
def test_the_kubelet_reaches_the_daemonset_at_each_address_of_its_pod(serve, scope, tmp_path,
                                                                      setting, addresses):
    """The pod is a network namespace with nothing but loopback."""
    (tmp_path / "token").write_text("0123456789abcdef" * 4)
    steps = [f"echo 1 >/proc/sys/net/ipv6/{setting}", "ip link set lo up",
             *(f"ip address add {address} dev lo" for address in addresses), 'exec "$@"']
    [listen] = [word for word in daemonset_arguments() if word.startswith("--listen")]
    dwell = serve("--cgroup", scope.path, listen, "--token-file", tmp_path / "token",
                  wrapper=("unshare", "--net", "sh", "-c", " && ".join(steps), "sh"))
    subprocess.run(["nsenter", "--net", "--target", str(dwell.pid), sys.executable, "-c", PROBE,
                    *addresses], check=True)
