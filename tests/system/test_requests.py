"""Requests that overlap, hang up, or make no sense."""

import json
import time
from pathlib import Path

import pytest

from harness import MS, SECOND
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.waiting import wait_until
from harness.workload import Workload

# Two requests may share a cut, and a cut takes time on a busy machine.
CUT_NS = 300 * MS


@pytest.mark.alone
def test_overlapping_requests_each_get_their_own_interval(dwell, scope):
    sleeper = Workload(scope, "one_wait")
    requests = [(3, dwell.ask(3, "type=wall"))]
    sleeper.begin(1)
    for seconds in 1, 2, 1:
        time.sleep(0.4)
        requests.append((seconds, dwell.ask(seconds, "type=wall")))
    truth = sleeper.truth()

    # The clock is read a little before and after the sleep.
    doubt_ns = truth["end_ns"] - truth["start_ns"] - SECOND
    for seconds, request in requests:
        profile = request.profile()
        assert profile.start_ns == pytest.approx(request.sent_ns, abs=CUT_NS)
        assert profile.duration_ns == pytest.approx(seconds * SECOND, abs=CUT_NS)
        assert profile.weight == pytest.approx(profile.duration_ns, rel=0.05)
        inside_ns = min(profile.end_ns, truth["end_ns"]) - max(profile.start_ns, truth["start_ns"])
        assert profile.under("long_wait").weight == pytest.approx(max(inside_ns, 0),
                                                                  abs=30 * MS + doubt_ns)


def test_clients_that_hang_up_leave_no_connection_and_no_cut_behind(dwell, scope):
    def count_sockets():
        """Only those of TCP, since helpers start at any time and have sockets too."""
        lines = Path("/proc/net/tcp").read_text().splitlines()[1:]
        sockets = {f"socket:[{line.split()[9]}]" for line in lines}
        return len(sockets & {each["target"] for each in dwell.cgroup.descriptors()})

    sleeper = Workload(scope, "one_wait")
    requests = [dwell.ask(seconds) for seconds in (2, 3, 4, 5, 600) * 10]
    wait_until(lambda: dwell.metrics()["dwell_http_connections"] > len(requests),
               "all are connected")
    dwell.cut()
    for request in requests:
        request.hang_up()
    wait_until(lambda: count_sockets() == 1, "only the listener is left")

    dwell.cut()
    windows = dwell.metrics()["dwell_windows_total"]
    time.sleep(5)
    assert dwell.metrics()["dwell_windows_total"] - windows <= 1, "more than the periodic cut"
    assert dwell.glance(0.1, "type=wall").values_of("pid") == {sleeper.pid}


def test_a_wait_that_has_just_ended_is_not_ongoing_in_an_earlier_range(dwell, scope):
    sleeper = Workload(scope, "one_wait")
    sleeper.begin(3)
    profile = dwell.profile(1)
    start_s, end_s = profile.start_ns / SECOND, profile.end_ns / SECOND - 0.5
    truth = sleeper.truth()
    time.sleep(1.1)  # a cut under a second old would be reused

    reply = dwell.get(f"/stalls?from={start_s}&to={end_s}&focus=long_wait&min=1s")
    [stall] = json.loads(reply.body)["stalls"]
    assert not stall["ongoing"]
    assert stall["duration_ns"] == pytest.approx(truth["end_ns"] - truth["start_ns"], rel=0.05)


@pytest.fixture(scope="module")
def idle_dwell():
    with Cgroup() as empty, Daemon("--cgroup", empty.path) as daemon:
        yield daemon


@pytest.mark.parametrize("query, words", [
    ("seconds=0", ["seconds"]),
    ("seconds=-1", ["seconds"]),
    ("seconds=soon", ["seconds"]),
    ("seconds=", ["seconds"]),
    ("seconds=99999999999999999999999", ["seconds"]),
    ("seconds=1&seconds=2", ["seconds"]),
    ("seconds=1&type=heap", ["type", "cpu", "offcpu", "wall"]),
    ("seconds=1&format=xml", ["format", "pprof", "folded"]),
    ("seconds=1&colour=red", ["colour"]),
    ("seconds=1&pid=me", ["pid"]),
    ("seconds=1&type=wall&state=asleep", ["state", "running", "runnable", "blocked"]),
    ("seconds=1&type=cpu&state=blocked", ["state"]),
    ("seconds=1&type=offcpu&cpu=0", ["cpu"]),
    ("seconds=1&type=two%0Alines", ["type"]),
    ("seconds=1&type=cpu&reason=disk", ["reason", "type=offcpu"]),
    ("seconds=1&last=1m", ["seconds", "last"]),
    ("last=1m&focus=%28%0A%1B", ["focus"]),
    ("last=1m&format=svg&report=tree", ["report", "format=text"]),
])
def test_a_bad_parameter_gets_400_and_one_sentence_that_names_it(idle_dwell, query, words):
    reply = idle_dwell.get(f"/profile?{query}")
    assert reply.status == 400
    assert reply.headers.get_content_type() == "text/plain"
    assert len(reply.text.splitlines()) == 1 and len(reply.text.split()) >= 4
    assert [word for word in words if word not in reply.text] == [], reply.text


def test_an_unknown_route_gets_404(idle_dwell):
    assert idle_dwell.get("/profiles").status == 404
