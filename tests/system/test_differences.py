"""Differences between two times and between two builds, and what narrows a profile."""

import time
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from harness import SECOND, pprof
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.stacks import build_id_of
from harness.terminal import run_dwell
from harness.tolerance import cpu_time
from harness.workload import Workload, workload_path

BUILDS = "phases", "phases_rebuilt"
FUNCTIONS = "parse", "compress"
INDIA = timezone(timedelta(hours=5, minutes=30))


class Phase:
    """One round of each workload, in a range of at least `least_ns`."""

    def __init__(self, dwell, least_ns, *workloads):
        def run_round():
            end_s = time.monotonic() + least_ns / SECOND
            truths = [workload.run(0.4) for workload in workloads]
            time.sleep(max(end_s - time.monotonic(), 0))
            return truths

        self.profile, self.truths = dwell.observe(run_round)
        self.range = self.profile.range
        self.base_range = "base_" + self.range.replace("&", "&base_")


@pytest.fixture(scope="module")
def story():
    with Cgroup() as scope, Daemon("--cgroup", scope.path, "--frequency", 997) as dwell:
        old, new = (Workload(scope, name) for name in BUILDS)
        # The signs hold unless the second takes four times as long as the first.
        first = Phase(dwell, 4 * SECOND, old, new)
        yield dwell, first, Phase(dwell, 1.25 * first.profile.duration_ns, old, new)


def fetch(dwell, query, route="/profile"):
    reply = dwell.get(f"{route}?{query}")
    assert reply.status == 200, reply.text
    return reply


def profile_of(dwell, query, route="/profile"):
    return pprof.decode(fetch(dwell, query, route).body)


def compare(dwell, query):
    """Returns the base's weight and the new one under each function."""
    base, new = Counter(), Counter()
    for line in fetch(dwell, f"{query}&format=folded").text.splitlines():
        stack, base_ns, new_ns = line.rsplit(" ", 2)
        for name in stack.split(";")[1:]:
            base[name] += int(base_ns)
            new[name] += int(new_ns)
    return base, new


def assert_weights(weights, truth, scale=1):
    total_ns = sum(truth[name] for name in FUNCTIONS)
    for name in FUNCTIONS:
        assert weights[name] / scale == cpu_time(truth, 0.08 * total_ns / truth[name], name), name


def signed_weight(profile):
    return (profile.weight + 2**63) % 2**64 - 2**63


def test_two_phases_differ_with_the_right_signs_once_scaled_to_one_duration(story):
    dwell, first, second = story
    scale = (profile_of(dwell, second.range).duration_ns
             / profile_of(dwell, first.range).duration_ns)
    query = f"comm=phases&{second.range}&{first.base_range}"
    base, new = compare(dwell, query)

    assert scale > 1.1
    assert_weights(new, second.truths[0])
    assert_weights(base, first.truths[0], scale)
    assert new["parse"] < base["parse"] and new["compress"] > base["compress"]

    difference = profile_of(dwell, query)
    for name in FUNCTIONS:
        assert signed_weight(difference.under(name)) == new[name] - base[name]


def test_two_builds_differ_with_the_right_signs(story):
    dwell, first, _ = story
    old, new = (build_id_of(workload_path(name)) for name in BUILDS)
    query = f"{first.range}&build_id={new}&base_build_id={old}"

    for size in "", "&max_stacks=4":
        base, rebuilt = compare(dwell, query + size)
        assert_weights(base, first.truths[0])
        assert_weights(rebuilt, first.truths[1])
        assert rebuilt["parse"] < base["parse"] and rebuilt["compress"] > base["compress"]

    rows = fetch(dwell, f"{query}&format=csv").text.splitlines()
    assert sum("parse" in row.split(",") for row in rows) == 1, "one function, at two addresses"


def test_a_time_means_the_same_however_it_is_written(story):
    dwell, first, _ = story
    start, end = (datetime.fromtimestamp(at_ns / SECOND, INDIA).isoformat()
                  for at_ns in (first.profile.start_ns, first.profile.end_ns))
    assert profile_of(dwell, f"from={start}&to={end}") == profile_of(dwell, first.range)


def test_patterns_split_the_total_and_size_limits_keep_it(story):
    dwell, first, _ = story
    whole = profile_of(dwell, first.range)
    focused, rest, small, bare = (profile_of(dwell, f"{first.range}&{query}") for query in (
        "focus=^pars", "ignore=^pars", "max_stacks=3", "labels=comm"))
    scraped = profile_of(dwell, first.range, "/debug/pprof/profile")

    assert focused.weight == whole.under("parse").weight > 0
    assert focused.weight + rest.weight == small.weight == bare.weight == whole.weight
    assert len(small.samples) <= 3 < len(whole.samples)
    assert {name for sample in bare.samples for name in sample.labels} == {"comm"}
    assert scraped.weight == whole.weight
    assert scraped.values_of("pid") == scraped.values_of("cpu") == {None}


def test_a_command_reads_times_in_its_own_zone_and_not_in_the_daemons(story):
    dwell, first, _ = story
    start, end = (datetime.fromtimestamp(at_ns / SECOND, INDIA)
                  for at_ns in (first.profile.start_ns, first.profile.end_ns))
    result = run_dwell("query", "--url", f"127.0.0.1:{dwell.port}",
                       "--from", f"{start:%F %T.%f}",
                       "--to", f"{end:%T.%f}", "--type", "CPU", "--format", "Folded",
                       env={"TZ": "IST-5:30"})
    assert result.stdout == fetch(dwell, f"{first.range}&format=folded").text != ""
    assert dwell.get("/profile?from=0312").status == 400
