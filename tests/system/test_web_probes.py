"""Captures from the web page, in Chromium and against the real daemon."""

import csv
import shutil
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.browser import Browser
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.probes import UNLIMITED, await_captures
from harness.waiting import wait_until
from harness.workload import Workload, workload_path

EVENTS, CALLS = "Count an event", "Count and time calls"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    program = shutil.copy(workload_path("steady_calls"), tmp_path_factory.mktemp("program"))
    with Cgroup() as scope, Browser() as page, Daemon("--cgroup", scope.path, *UNLIMITED) as dwell:
        Workload(scope, program)
        url = f"http://127.0.0.1:{dwell.port}/"
        page.open(f"{url}#view=probes")
        yield SimpleNamespace(dwell=dwell, page=page, functions=f"{program}:till_*", url=url)


def submit(site, kind, target, seconds):
    page = site.page
    page.go("view=probes")
    page.click(".kinds label", kind)
    for field, text in ("#target", target), ("#seconds", seconds):
        page.find(field).clear()
        page.find(field).send_keys(text)
    page.click("#start")


def capture(site, kind, target):
    """Returns the rows of the daemon's own table, once both threads have been seen twice."""
    for seconds in 1, 5, 30:
        submit(site, kind, target, seconds)
        wait_until(lambda: "capture=" in site.page.driver.current_url, "the capture has ended")
        site.page.settle()
        counts = [int(text.replace(",", ""))
                  for text in site.page.texts("[data-label=thread] .weight")]
        if len(counts) == 2 and min(counts) > 4:
            return report(site)
    raise AssertionError(f"the workload hardly ran: {site.page.text('body')}")


def report(site, query=""):
    settings = parse_qs(urlsplit(site.page.driver.current_url).fragment)
    reply = site.dwell.get(
        f"/profile?type={settings['type'][0]}&capture={settings['capture'][0]}&format=csv{query}")
    return list(csv.DictReader(reply.text.splitlines()))


def calls_shown(page):
    return dict(zip(page.texts("#view .function"),
                    (int(row[0].replace(",", "")) for row in page.rows())))


def calls_in(rows):
    return {row["function"]: int(row["calls"]) for row in rows}


def test_one_capture_of_calls_serves_every_view_filter_and_download(site):
    page = site.page
    rows = capture(site, CALLS, site.functions)
    started = site.dwell.metrics()["dwell_captures_total"]

    assert page.texts("#view th") == ["Calls", "Total", "Self", "Mean", "Maximum", "Function"]
    assert calls_shown(page) == calls_in(rows)
    assert page.rows()[-1] == ["0", "0", "0", "", "", "till_refundNot called"]
    assert page.texts("#view .function") == [row["function"] for row in rows]
    assert all(cell.endswith("s") for cell in page.rows()[0][1:5])

    page.click("#filters .value", "stocker")
    stocked = calls_in(report(site, "&thread=stocker"))
    assert calls_shown(page) == stocked and stocked["till_serve_customer"] == 0
    download = page.find("#downloads a", "csv").get_attribute("href").removeprefix(site.url)
    assert calls_in(csv.DictReader(site.dwell.get(f"/{download}").text.splitlines())) == stocked

    page.click("#view .function", "till_add_item")
    assert page.rows(".neighbours")[0][1:] == [f"{stocked['till_add_item']:,} ×", "restock"]
    page.click("#tabs a", "Flame graph")
    assert page.frames_at(0.5)[-2:] == ["restock", "till_add_item"]
    page.click(".segments a", "By count")
    assert page.text("#total") == f"{stocked['till_add_item']:,}"
    for view in "Hot path", "Status", "Probes":
        page.click("#tabs a", view)
        assert not page.texts("[role=alert]")
    assert page.find("#target").get_attribute("value") == site.functions

    page.back()
    page.reload()
    assert page.text("#timeline strong") == site.functions
    assert site.dwell.metrics()["dwell_captures_total"] == started
    assert page.take_console() == []


def test_events_are_shown_as_counts(site):
    rows = capture(site, EVENTS, "syscalls:sys_enter_clock_nanosleep, syscalls:sys_enter_fsync")

    assert site.page.text("#total") == f"{sum(int(row['self_count']) for row in rows):,}"
    assert site.page.frames_at(0.01)[-1] == "syscalls:sys_enter_clock_nanosleep"
    assert "Event" in site.page.texts(".swatch")


@pytest.mark.parametrize("control", [("#cancel", ""), ("#tabs a", "Functions")])
def test_cancelling_or_leaving_removes_the_probes(site, control):
    submit(site, CALLS, site.functions, 3000)
    await_captures(site.dwell, "probing", 1)
    assert "s left" in site.page.text(".outcome")

    site.page.click(*control)
    await_captures(site.dwell, "running", 0)
    assert not site.page.texts("[role=alert], progress")


def test_a_link_sets_no_probe_and_refusals_are_text(site):
    page = site.page
    started = site.dwell.metrics()["dwell_captures_total"]
    page.open(f"{site.url}#type=event&capture=gone&seconds=5&event=page-faults")
    assert "There is no capture gone" in page.text("[role=alert]")
    page.click("#view a", "Capture again")
    assert page.find("#seconds").get_attribute("value") == "5"
    assert site.dwell.metrics()["dwell_captures_total"] == started

    submit(site, EVENTS, "sched:sched_<b>process_fork", 1)
    wait_until(lambda: page.texts("[role=alert]"), "the event is refused")
    assert "sched_<b>process_fork" in page.text("[role=alert]")
    assert page.find("#start").is_enabled()
    page.take_console()
