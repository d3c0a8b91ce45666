"""Every format of one stretch of history, as the programs that read it see it."""

import csv
import io
import json
import math
import os
import re
import shutil
import subprocess
import time
from xml.etree import ElementTree

import pytest
from selenium.webdriver import ActionChains, Keys

from harness import MS, SECOND, pprof
from harness.browser import Browser
from harness.cgroup import Cgroup
from harness.daemon import Daemon, Request
from harness.tolerance import between
from harness.waiting import wait_until
from harness.workload import Workload, workload_path

SVG = "{http://www.w3.org/2000/svg}"
REPORTS = ("functions", "lines", "callers", "tree", "hotpath", "modules", "processes", "threads",
           "cpus", "waits")

# A function of `mixed`, the bytes of its new name, and what must be shown for them.
ODD_NAMES = [
    ("play", b"<script>document.title='ran'</script>]]>&lt;", None),
    ("spin", b'=cmd|"quoted, \\" \\N\\', None),
    ("nap", b"+two;frames 1\nforged;line 2", "+two;frames 1?forged;line 2"),
    ("contend", b"-\x1b]0;title\x07\x1b[2J\r", "-?]0;title??[2J?"),
    ("produce", b"bad\xff\xc3", "bad??"),
    ("consume", b"not\xef\xbf\xbfxml", "not\uffffxml"),
]
ODD_COMM, SHOWN_COMM = '@"<b>;\n\x1b[0m\udcff', '@"<b>;??[0m\ufffd'
SHOWN = {shown or name.decode() for _, name, shown in ODD_NAMES}
ESCAPED = {name.replace("\uffff", "?") for name in SHOWN}


class Past:
    def __init__(self, dwell, start_s, end_s, directory, stuck):
        self.dwell, self.directory, self.stuck = dwell, directory, stuck
        self.range = f"from={math.floor(start_s)}&to={math.ceil(end_s)}"

    def get(self, query):
        return Request(self.dwell.port, f"/profile?{self.range}&{query}").body()

    def save(self, name, query):
        (self.directory / name).write_bytes(self.get(query))
        return self.directory / name

    def rows(self, query):
        text = self.get(f"format=csv&{query}").decode()
        return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Recursion, inlined functions, waits and odd names, of programs that have since ended."""
    directory = tmp_path_factory.mktemp("formats")
    odd = directory / ODD_COMM
    shutil.copy(workload_path("mixed"), odd)
    renames = [b"--redefine-sym=%s=%s" % (old.encode(), new) for old, new, _ in ODD_NAMES]
    subprocess.run(["objcopy", "--strip-debug", *renames, odd], check=True)
    with Cgroup() as scope, Daemon("--frequency", 997, "--offcpu-budget", "10%",
                                   "--cgroup", scope.path) as dwell:
        start_s = time.time()
        with Cgroup(scope) as programs:
            wait_until(Workload(programs, "deadlock").is_asleep, "the threads are stuck")
            Workload(programs, odd)
            Workload(programs, "deep", 20).run(1)
            stuck = dwell.ask(1, "type=offcpu&comm=deadlock&format=text&report=waits").body()
        end_s = time.time()
        dwell.cut()
        yield Past(dwell, start_s, end_s, directory, stuck.decode())


def total_of(rows, column):
    return sum(int(row[column] or 0) for row in rows)


def frames_of(svg):
    return ElementTree.fromstring(svg).find(f"{SVG}svg").findall(f"{SVG}svg")


def run_dot(source):
    """Returns the lines in each node, and the number of edges."""
    result = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True)
    assert result.stderr == b""
    groups = list(ElementTree.fromstring(result.stdout).iter(f"{SVG}g"))
    return ([[line.text for line in group.iter(f"{SVG}text")]
             for group in groups if group.get("class") == "node"],
            sum(group.get("class") == "edge" for group in groups))


def go_pprof_top(*arguments):
    """Returns each function's self and total."""
    command = ["/usr/bin/go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0",
               "-symbolize=none", *arguments]
    top = subprocess.run(command, env={"PATH": os.defpath, "HOME": arguments[-1].parent},
                         check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = re.findall(r"^ *(-?\d+)(?:ns)? +\S+% +\S+% +(-?\d+)(?:ns)? +\S+%  (.*?)"
                      r"(?: \((?:partial-)?inline\))?$", top, re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@pytest.mark.parametrize("kind", ["type=cpu", "type=offcpu", "type=wall", "type=wakers"])
def test_every_format_gives_the_same_total(past, kind):
    total = pprof.decode(past.get(kind)).weight
    folded = past.get(f"{kind}&format=folded").splitlines()
    speedscope = json.loads(past.get(f"{kind}&format=speedscope"))
    svg = past.get(f"{kind}&format=svg")
    totals = {
        "folded": sum(int(line.rsplit(b" ", 1)[1]) for line in folded),
        "speedscope": sum(speedscope["profiles"][0]["weights"]),
        "svg": int(frames_of(svg)[0].get("data-value")),
        "hotpath": int(past.rows(f"{kind}&report=hotpath")[0]["total_ns"]),
    }
    for report in "functions", "lines", "callers", "tree", "modules":
        totals[report] = total_of(past.rows(f"{kind}&report={report}"), "self_ns")
    others = {"type=offcpu": ["waits"], "type=wakers": []}.get(kind, ["cpus"])
    for report in "processes", "threads", *others:
        totals[report] = total_of(past.rows(f"{kind}&report={report}"), "total_ns")
    assert total > 10 * MS
    assert totals == dict.fromkeys(totals, total)

    for words in svg, past.get(f"{kind}&format=text"), past.get(f"{kind}&format=dot"):
        number, unit = re.search(rb"Total \w+: ([\d.]+) (m?s)", words).groups()
        assert float(number) * (1e9 if unit == b"s" else 1e6) == pytest.approx(total, rel=0.005)


def test_functions_agrees_with_go_tool_pprof(past):
    query = "type=wall&comm=deep&comm=deadlock"
    functions = {row["function"]: (int(row["self_ns"]), int(row["total_ns"]))
                 for row in past.rows(query)}
    assert {"descend", "burn_cpu"} <= functions.keys()
    assert functions == go_pprof_top(past.save("wall.pb.gz", query))


def test_a_difference_is_the_one_that_go_tool_pprof_makes(past):
    query = "type=wall&comm=deep&base_comm=deadlock"
    expected = go_pprof_top("-diff_base", past.save("base.pb.gz", "type=wall&comm=deadlock"),
                            past.save("new.pb.gz", "type=wall&comm=deep"))
    assert expected["descend"][1] > 0 > expected["take_both"][1]
    assert go_pprof_top(past.save("difference.pb.gz", query)) == expected
    # pprof leaves out what has not changed.
    assert {row["function"]: (int(row["self_change_ns"]), int(row["total_change_ns"]))
            for row in past.rows(query)
            if int(row["self_change_ns"]) or int(row["total_change_ns"])} == expected


def test_dot_renders_the_graph_and_thresholds_thin_it(past):
    query = "type=wall&comm=deep&format=dot"
    functions = past.rows("type=wall&comm=deep")
    total = total_of(functions, "self_ns")
    nodes, edges = run_dot(past.get(f"{query}&node_threshold=0.2&edge_threshold=0"))
    assert {lines[0] for lines in nodes} == {
        row["function"] for row in functions if int(row["total_ns"]) >= 0.2 * total}
    assert 0 < len(nodes) < len(functions)
    assert run_dot(past.get(f"{query}&node_threshold=0.2&edge_threshold=0.9"))[1] < edges
    assert run_dot(past.get(f"{query}&base_comm=deadlock"))[1] > 0


def test_speedscope_fits_its_schema_and_has_the_stacks_of_folded(past):
    file = json.loads(past.get("type=wall&comm=deep&format=speedscope"))
    frames, (profile,) = file["shared"]["frames"], file["profiles"]
    assert file["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    assert all(frame.keys() <= {"name", "file"} and all(isinstance(text, str) and text
               for text in frame.values()) for frame in frames)
    assert (profile["type"], profile["unit"], type(profile["name"])) == (
        "sampled", "nanoseconds", str)
    assert (profile["startValue"], profile["endValue"]) == (0, sum(profile["weights"]))
    assert min(map(min, profile["samples"])) >= 0
    lines = [f"{';'.join(frames[index]['name'] for index in stack)} {weight}"
             for stack, weight in zip(profile["samples"], profile["weights"], strict=True)]
    assert lines == past.get("type=wall&comm=deep&format=folded").decode().splitlines()


def test_no_format_lets_a_name_steer_a_terminal(past):
    queries = [f"format={name}" for name in ("folded", "svg", "dot", "speedscope")]
    queries += [f"format={name}&report={report}" for name in ("text", "csv") for report in REPORTS]
    for query in queries:
        text = past.get(f"type=wall&{query}").decode()
        assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", text), query
        assert not re.search("^forged", text, re.MULTILINE), query


def test_odd_names_stay_text_in_every_format(past):
    def get(name):
        return past.get(f"type=wall&format={name}")

    folded = {name for line in get("folded").decode().splitlines()
              for name in line.rsplit(" ", 1)[0].split(";")}
    assert {name.replace(";", ":") for name in SHOWN | {SHOWN_COMM}} <= folded
    assert all(name in get("text&report=tree").decode() for name in SHOWN)
    assert ESCAPED <= {frame.find(f"{SVG}text").text for frame in frames_of(get("svg"))}
    assert len(list(ElementTree.fromstring(get("svg")).iter(f"{SVG}script"))) == 1
    assert ESCAPED <= {lines[0] for lines in run_dot(get("dot"))[0]}
    assert ESCAPED <= {frame["name"] for frame in json.loads(get("speedscope"))["shared"]["frames"]}
    profile = pprof.decode(get("pprof"))
    assert SHOWN <= {name for sample in profile.samples for name in sample.names}
    assert SHOWN_COMM in profile.values_of("comm")


def test_no_csv_field_starts_a_formula(past):
    fields = set()
    for report in REPORTS:
        for row in past.rows(f"type=wall&report={report}"):
            assert None not in row and None not in row.values(), report
            fields |= set(row.values())
    assert not [field for field in fields if field.startswith(tuple("=+-@"))]
    assert {re.sub("^(?=[=+@-])", "'", name) for name in ESCAPED | {SHOWN_COMM}} <= fields


def test_waits_gives_the_lengths_at_a_site_and_none_for_a_deadlock(past):
    sites = past.rows("type=offcpu&report=waits&state=blocked&comm=deep")
    sleep, *_ = (site for site in sites if ";bottom;" in site["stack"])
    assert (sleep["reason"], sleep["function"], sleep["note"]) == ("sleep", "sleep_ns", "")
    assert int(sleep["median_ns"]) == pytest.approx(20 * MS, rel=0.25)
    assert int(sleep["median_ns"]) <= int(sleep["p99_ns"]) <= int(sleep["max_ns"])
    assert int(sleep["count"]) == pytest.approx(SECOND / (40 * MS), rel=0.25)
    assert int(sleep["total_ns"]) == between(int(sleep["count"]) * 20 * MS,
                                             int(sleep["count"]) * int(sleep["max_ns"]), rel=0.25)

    for caller in "left_then_right", "right_then_left":
        assert re.search(r" 0 +- +- +- +lock +deadlock\n.*none of these waits has ended.*\n"
                         r" +in +pthread_mutex_lock.*\n +at +take_both +deadlock.c:\d+\n"
                         rf" +from +{caller} ", past.stuck), past.stuck


def test_the_flame_graph_zooms_searches_and_explains(past):
    query = "type=wall"
    profile = pprof.decode(past.get(query))
    with Browser() as browser:
        driver = browser.driver
        driver.get(past.save("flame.svg", f"{query}&format=svg").as_uri())

        def rect(name):
            return browser.find("#frames text", name).find_element("xpath", "../*[1]")

        def width(name):
            return driver.execute_script(
                "return arguments[0].getBoundingClientRect().width", rect(name))

        def content(selector):
            return browser.find(selector).get_property("textContent")

        whole, narrow = width("[all]"), width("deadlock")
        assert narrow / whole == pytest.approx(
            profile.where(comm="deadlock").weight / profile.weight, abs=0.005)
        ActionChains(driver).move_to_element(rect("<script>")).perform()
        assert content("#tip").startswith(ODD_NAMES[0][1].decode() + "Total ")
        assert driver.title.startswith("Total wall")

        ActionChains(driver).click(rect("deadlock")).perform()
        assert (width("deadlock"), width("<script>")) == (pytest.approx(whole, abs=1), 0)

        # Recursion, and a match under another, count once.
        ActionChains(driver).send_keys("/", "^(descend|bottom)$").perform()
        share = float(re.search(r"([\d.]+)%", content("#matched"))[1])
        assert share == pytest.approx(100 * profile.under("descend").weight / profile.weight,
                                      abs=0.06)
        ActionChains(driver).send_keys("((").perform()
        assert content("#matched") == "No match"

        ActionChains(driver).send_keys(Keys.ESCAPE).perform()
        assert (width("deadlock"), content("#matched")) == (pytest.approx(narrow, abs=1), "")
        assert browser.take_console() == []
