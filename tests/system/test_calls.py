"""type=calls: counts and times."""

import csv
import subprocess

import pytest

from harness import DWELL, IN_GUEST, PATIENCE_S, pprof, probes
from harness.stacks import MAIN, THREAD, user_stack, with_stack
from harness.workload import Workload, parse_truth

pytestmark = pytest.mark.probes


def calls_of(profile, function):
    return profile.keep(lambda sample: sample.names[-1] == function)


def assert_exact_callers(profile):
    counts = [with_stack(profile, f"{MAIN};play_calls;{caller};work_quick").count
              for caller in ("thousand", "ten")]
    assert counts == [1000, 10], profile
    assert calls_of(profile, "work_quick").count == 1010


@pytest.mark.guest
def test_a_new_process_has_exact_calls_and_times(dwell, scope, program):
    profile, truth = probes.capture(dwell, f"type=calls&function={program}:work_[qn]*",
                                    lambda: probes.run_once(scope, program, "calls", "naps"))
    assert profile.sample_types == ["calls/count", "elapsed/nanoseconds"]
    assert_exact_callers(profile)
    naps = with_stack(profile, f"{MAIN};play_naps;work_nap")
    assert naps.count == 40
    assert truth["inside_ns"] <= naps.weight <= truth["around_ns"]
    # Those bounds are within 10% of each other, but for the naps that were preempted.
    assert IN_GUEST or truth["close_naps"] > 20


def test_threads_are_counted_apart(dwell, scope, program):
    workload = Workload(scope, program, "threads")
    profile, _ = probes.capture(dwell, f"type=calls&function={program}:work_quick",
                                lambda: workload.run(0))
    whole = with_stack(profile, f"{THREAD};thousand;work_quick")
    assert [whole.where(tid=tid).count for tid in profile.values_of("tid")] == [1000] * 8
    assert not any("no time" in comment for comment in profile.comments)


def test_recursion_counts_its_time_once_and_keeps_whole_stacks(dwell, scope, program):
    workload = Workload(scope, program, "recursion")
    for _ in "on the host", "in the kernel":
        profile, truth = probes.capture(dwell, f"type=calls&function={program}:work_*",
                                        lambda: workload.run(0))
        root = f"{MAIN};play_recursion"
        assert sorted(map(user_stack, profile.samples)) == [
            *(root + ";work_descend" * depth for depth in range(1, 11)),
            root + ";work_descend" * 10 + ";work_nap"]
        assert profile.count == 11
        assert truth["inside_ns"] <= calls_of(profile, "work_nap").weight
        assert profile.weight <= truth["around_ns"]


def test_calls_that_never_return_are_counted_and_said_to_have_no_time(dwell, scope, program):
    workload = Workload(scope, program, "exits", "abyss")
    profile, truth = probes.capture(dwell, f"type=calls&function={program}:work_*",
                                    lambda: workload.run(0))
    counts = {name: calls_of(profile, f"work_{name}").count
              for name in ("jump", "catch", "pass_on", "descend", "nap")}
    assert counts == {"jump": 101, "catch": 1, "pass_on": 1, "descend": 70, "nap": 3}
    # The jumps, and the 7 calls past the kernel's 64.
    assert any(comment.startswith("108 of the calls have no time") for comment in profile.comments)
    assert calls_of(profile, "work_jump").weight == 0
    assert calls_of(profile, "work_nap").weight >= 10_000_000
    assert profile.weight >= truth["inside_ns"]


def test_a_child_returns_from_its_parents_call_and_ends_in_its_own(dwell, scope, program):
    workload = Workload(scope, program, "split")
    profile, _ = probes.capture(dwell, f"type=calls&function={program}:work_*",
                                lambda: workload.run(0))
    root = f"{MAIN};play_split"
    assert sorted(map(user_stack, profile.samples)) == [
        f"{root};work_end", f"{root};work_end;work_nap", f"{root};work_split"]
    assert profile.count == 3
    assert any(comment.startswith("1 of the calls has no time") for comment in profile.comments)


def test_a_library_is_probed_in_running_and_in_new_processes(dwell, scope, program):
    query = f"type=calls&function={program.parent}/libprobed.so:library_nap"
    results = [probes.capture(dwell, query, lambda: probes.run_once(scope, program, "library"))]
    workload = Workload(scope, program, "library")
    results.append(probes.capture(dwell, query, lambda: workload.run(0)))
    for profile, truth in results:
        assert with_stack(profile, f"{MAIN};play_naps;library_nap").count == 40
        assert 200_000_000 <= profile.weight <= truth["around_ns"]


def record(scope, *arguments, budget="100000%"):
    process = scope.start(DWELL, "record", "--probe-budget", budget, *arguments,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    output, log = process.communicate(b"0\n", PATIENCE_S)
    return process.returncode, output.decode(), log.decode()


def record_calls(scope, program, glob, scenes):
    """Returns the report's rows by function, and the truth."""
    path = program.with_name("calls.csv")
    status, output, log = record(scope, "--type", "calls", "--function", f"{program}:{glob}", "-o",
                                 path, "--", "sh", "-c", f'"$0" {scenes}; exit 7', program)
    assert status == 7, log
    rows = {row["function"]: row for row in csv.DictReader(path.read_text().splitlines())}
    return rows, parse_truth(output.partition("\n")[2])


def test_a_call_that_never_returns_takes_nothing_from_those_within_it(scope, program):
    rows, truth = record_calls(scope, program, "work_*", "failure")
    assert truth["inside_ns"] <= int(rows["work_retry"]["total_ns"]) <= truth["around_ns"]
    assert sum(int(row["self_ns"]) for row in rows.values()) == int(rows["work_guard"]["total_ns"])


def test_record_reports_each_function_also_one_never_called(scope, program):
    rows, truth = record_calls(scope, program, "work_[qn]*", "calls naps")
    assert {name: row["calls"] for name, row in rows.items()} == {
        "work_quick": "1010", "work_nap": "40", "work_never": "0"}
    nap = rows["work_nap"]
    assert truth["inside_ns"] <= int(nap["total_ns"]) <= truth["around_ns"]
    assert int(nap["mean_ns"]) == pytest.approx(int(nap["total_ns"]) / 40, abs=1)
    assert truth["longest_ns"] <= int(nap["max_ns"]) < int(nap["total_ns"])


def test_record_of_a_running_process_ends_when_its_probes_are_detached(scope, program):
    hot = Workload(scope, program, "hot")
    hot.begin(300)
    status, output, log = record(scope, "--type", "calls", "--function", f"{program}:work_quick",
                                 "--pid", hot.pid, "--format", "text", "-o", "-", budget="1%")
    assert (status, "probes were detached" in output) == (0, True), log


def test_record_counts_events_and_runs_nothing_after_a_mistake(scope, program, tmp_path):
    path = tmp_path / "forks.pb.gz"
    status, _, log = record(scope, "--type", "event", "--event", "sched:sched_process_fork", "-o",
                            path, "--", program, "fork")
    assert status == 0, log
    assert pprof.decode(path.read_bytes()).weight == 168

    status, output, log = record(scope, "--type", "calls", "--function", f"{program}:wrok_nap",
                                 "-o", path, "--", program)
    assert (status, output, "work_nap" in log) == (125, "", True)
    assert pprof.decode(path.read_bytes()).weight == 168
