"""Probes harm no program, spare what is out of scope, and leave nothing behind."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import probes
from harness.stacks import MAIN, assert_stack, with_stack
from harness.waiting import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.probes


class Witness(Workload):
    """Reads the first instruction of its own work_quick()."""

    def __init__(self, cgroup, program, *scenes):
        super().__init__(cgroup, program, *scenes)
        self._original = self.run(0)["first_word"]

    def is_probed(self):
        return self.run(0)["first_word"] != self._original


def has_comment(profile, *parts):
    return any(all(part in comment for part in parts) for comment in profile.comments)


@pytest.mark.parametrize("name, function, truth, calls", [
    ("thrower", "pass_through*", {"caught": 100}, 200),
    ("deep_caller", "main.grow", {"calls": 500}, 500)])
def test_cxx_and_go_run_on_and_get_counts_without_times(dwell, scope, tmp_path, name, function,
                                                        truth, calls):
    program = probes.private_copy(tmp_path, name)
    workload = Workload(scope, program)
    profile, reported = probes.capture(dwell, f"type=calls&function={program}:{function}",
                                       lambda: workload.run(0))
    assert reported == truth == workload.run(0)
    assert (profile.sample_types, profile.count) == (["calls/count"], calls)
    assert has_comment(profile, "No times for", function.rstrip("*"))


@pytest.mark.guest
@pytest.mark.guest_only
def test_a_cxx_thread_that_is_cancelled_in_a_timed_read_ends_without_its_destructors(dwell, scope):
    def cancel_in_read():
        workload.run(0)
        wait_until(lambda: all("pipe_read" in path.read_text() for path
                               in Path(f"/proc/{workload.pid}/task").glob("*/stack")), "it reads")
        return workload.run(0)

    workload = Workload(scope, "cancelled")
    libc = re.search(r"/\S+/libc\.so\.6", Path(f"/proc/{workload.pid}/maps").read_text())[0]
    assert cancel_in_read() == {"cancelled": 1, "destroyed": 1}
    profile, truth = probes.capture(dwell, f"type=calls&function={libc}:read",
                                    cancel_in_read)
    assert truth == {"cancelled": 1, "destroyed": 0}
    assert profile.under("read_until_cancelled(void*)").count == 1, profile


def test_captures_at_once_stay_apart(dwell, scope, program):
    workload = Workload(scope, program, "calls", "naps", "fsync")
    (quick, both, fsyncs), truth = probes.capture_all(
        dwell, [f"type=calls&function={program}:work_quick",
                f"type=calls&function={program}:work_[qn]*",
                "type=event&event=syscalls:sys_enter_fsync"], lambda: workload.run(0))
    assert (quick.count, both.count, fsyncs.count) == (1010, 1050, 168)
    assert not quick.under("work_nap").samples
    assert truth["inside_ns"] <= both.under("work_nap").weight <= truth["around_ns"]


def test_continuous_stacks_pass_through_a_return_probe(dwell, scope, program):
    workload, sleeper = Workload(scope, program, "long"), Workload(scope, program, "asleep")
    request = probes.begin(dwell, f"type=calls&function={program}:work_long")
    profile, _ = dwell.observe(lambda: workload.run(0.5), 1, f"type=cpu&pid={workload.pid}")
    assert profile.sample_types == ["samples/count", "cpu/nanoseconds"]
    assert_stack(profile, f"{MAIN};play_long;work_long")

    def sleeps_with_a_whole_stack():
        threads = dwell.get(f"/threads?reason=sleep&pid={sleeper.pid}").text
        return all(name in threads for name in ("_start", "play_long", "work_long"))

    sleeper.begin(300)
    wait_until(sleeps_with_a_whole_stack, "the sweep has walked the sleeper")
    assert dwell.metrics()["dwell_probing_captures"] == 1
    request.hang_up()


@pytest.mark.guest
def test_a_process_out_of_scope_gets_no_probe(dwell, scope, outside, program):
    inner, outer = Witness(scope, program, "calls"), Witness(outside, program, "calls")
    profile, probed = probes.capture(dwell, f"type=calls&function={program}:work_quick",
                                     lambda: (inner.is_probed(), outer.is_probed()))
    assert probed == (True, False)
    assert with_stack(profile, f"{MAIN};play_calls").count == profile.count == 1010
    assert has_comment(profile, "out of scope")
    assert not inner.is_probed()


def test_a_process_whose_main_thread_has_exited_is_said_to_be_left_out(dwell, scope, program):
    library = program.with_name("libprobed.so")
    heir = Workload(scope, "stacks/heir", wrapper=["env", f"LD_PRELOAD={library}"])
    wait_until(lambda: "State:\tZ" in Path(f"/proc/{heir.pid}/status").read_text(),
               "the main thread has ended")
    profile = dwell.profile(1, f"type=calls&function={library}:library_nap")
    assert has_comment(profile, "not probed", "main threads had exited")


def test_more_attachments_than_go_at_once_are_all_detached(dwell, scope, outside, program):
    outer = Witness(outside, program)
    witnesses = [Witness(scope, program) for _ in range(20)]
    request = probes.begin(dwell, f"type=calls&function={program}:work_quick")
    assert all(witness.is_probed() for witness in witnesses) and not outer.is_probed()
    request.hang_up()
    probes.await_captures(dwell, "running", 0)
    assert not any(witness.is_probed() for witness in witnesses)


def test_a_process_that_starts_out_of_scope_is_soon_spared(dwell, scope, outside, program):
    inner = Witness(scope, program)
    request = probes.begin(dwell, f"type=calls&function={program}:work_quick")
    outer = Workload(outside, program, "calls")
    probed_word = inner.run(0)["first_word"]
    wait_until(lambda: outer.run(0)["first_word"] != probed_word, "the outsider is spared")
    assert inner.is_probed()
    late = Workload(scope, program)
    wait_until(lambda: late.run(0)["first_word"] == probed_word, "a newcomer in scope is probed")
    request.hang_up()


def test_nothing_is_left_when_the_client_leaves_or_dwell_is_killed(scope, serve, program):
    def kernel_objects():
        return sorted(each["target"] for each in dwell.cgroup.descriptors()
                      if re.search("bpf.(link|map|prog)|perf_event", each["target"]))

    dwell = serve("--cgroup", scope.path, *probes.UNLIMITED)
    witness, before = Witness(scope, program), kernel_objects()
    query = f"type=calls&function={program}:work_*"
    request = probes.begin(dwell, query)
    assert witness.is_probed() and kernel_objects() != before
    request.hang_up()
    probes.await_captures(dwell, "running", 0)
    assert not witness.is_probed() and kernel_objects() == before

    request = probes.begin(dwell, query)
    assert witness.is_probed()
    os.kill(dwell.pid, signal.SIGKILL)
    dwell.process.wait()
    dwell.process.returncode = 0
    wait_until(lambda: not witness.is_probed(), "the probe has gone with the daemon")
    request.hang_up()


def test_a_costly_probe_is_detached_and_the_reply_says_so(scope, serve, program):
    dwell = serve("--cgroup", scope.path, *probes.ALLOW, "--probe-budget", "1%")
    witness, hot = Witness(scope, program), Workload(scope, program, "hot")
    request = probes.begin(dwell, f"type=calls&function={program}:work_*")
    hot.begin(300)
    profile = request.profile()
    assert has_comment(profile, "detached", "1% of a CPU", "--probe-budget")
    assert has_comment(profile, "busiest function was work_quick")
    assert profile.count > 0 and profile.duration_ns < 100e9
    assert not witness.is_probed()
    assert dwell.metrics()["dwell_captures_over_budget_total"] == 1
