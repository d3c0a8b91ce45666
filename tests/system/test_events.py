"""type=event: tracepoints, page faults and markers."""

import pytest

from harness import probes
from harness.stacks import MAIN, user_stack
from harness.workload import Workload

pytestmark = pytest.mark.probes

FORK, FSYNC = "sched:sched_process_fork", "syscalls:sys_enter_fsync"


def by_caller(profile):
    """Counts only whole stacks."""
    return {caller: profile.keep(lambda sample: user_stack(sample).startswith(
        f"{MAIN};play_events;{caller};act")).weight for caller in ("often", "seldom")}


@pytest.mark.guest
def test_forks_fsyncs_and_markers_are_counted_exactly_by_whole_stacks(dwell, scope, program):
    events = [FORK, FSYNC, f"usdt:{program}:shop:sale"]
    profile, _ = probes.capture(dwell, f"type=event&event={'&event='.join(events)}&comm=probed",
                                lambda: probes.run_once(scope, program, "fork", "fsync", "marker"))
    assert profile.sample_types == ["events/count"]
    for name in FORK, FSYNC, ":shop:sale":
        events = profile.keep(lambda sample: sample.names[-1].endswith(name))
        assert by_caller(events) == {"often": 123, "seldom": 45}, events
    assert profile.weight == 3 * 168


def test_an_event_has_its_kernel_stack_and_only_the_scope_counts(dwell, scope, outside):
    inner, outer = Workload(scope, "probed", "fork"), Workload(outside, "probed", "fork")
    profile, _ = probes.capture(dwell, f"type=event&event={FORK}",
                                lambda: (outer.run(0), inner.run(0)))
    assert by_caller(profile) == {"often": 123, "seldom": 45}
    assert profile.weight == 168
    assert profile.values_of("pid") == {inner.pid}
    assert {sample.names[-1] for sample in profile.samples} == {"kernel_clone"}


def test_page_faults_are_counted_where_they_happen(dwell, scope):
    workload = Workload(scope, "probed", "faults")
    workload.run(0)
    profile, _ = probes.capture(dwell, "type=event&event=page-faults", lambda: workload.run(0))
    assert profile.keep(lambda sample: user_stack(sample) == f"{MAIN};touch_pages").weight == 300


def test_a_marker_is_on_only_during_its_capture(dwell, scope, program):
    workload = Workload(scope, program, "marker")
    profile, truth = probes.capture(dwell, f"type=event&event=usdt:{program}:shop:sale",
                                    lambda: workload.run(0))
    assert by_caller(profile) == {"often": 123, "seldom": 45}
    assert (truth["semaphore"], workload.run(0)["semaphore"]) == (1, 0)


def test_a_named_capture_is_read_again_in_every_format(dwell, scope):
    workload = Workload(scope, "probed", "fsync")
    request = probes.begin(dwell, f"type=event&event={FSYNC}&capture=first")
    request.hang_up()
    probes.await_captures(dwell, "running", 0)
    assert dwell.get("/profile?type=event&capture=first").status == 404

    for seconds in 1, 10, 60:
        request = probes.begin(dwell, f"type=event&event={FSYNC}&capture=n{seconds}", seconds)
        workload.run(0)
        if request.profile().weight == 168:
            break
    read = f"/profile?type=event&capture=n{seconds}"
    folded = dwell.get(f"{read}&format=folded&focus=seldom").text.splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == 45
    for format_name in "svg", "text", "csv", "dot", "speedscope":
        assert "seldom" in dwell.get(f"{read}&format={format_name}").text
    assert "filters match none" in dwell.get(f"{read}&format=text&comm=nobody").text
    assert dwell.get(f"{read}&event={FORK}").status == 400
    assert dwell.metrics()["dwell_running_captures"] == 0


def test_mistakes_get_400_with_the_nearest_names(dwell, program):
    for query, nearest in (("type=event&event=sched:sched_proces_fork", FORK),
                           (f"type=event&event=usdt:{program}:shop:sail", "shop:sale"),
                           (f"type=calls&function={program}:wrok_nap", "work_nap")):
        reply = dwell.ask(300, query).reply()
        assert (reply.status, nearest in reply.text) == (400, True), reply.text


def test_probes_need_their_flag(scope, serve):
    dwell = serve("--cgroup", scope.path)
    for query in f"type=event&event={FORK}", "type=calls&function=/bin/true:main":
        reply = dwell.ask(300, query).reply()
        assert (reply.status, "--allow-probes" in reply.text) == (403, True)
    with pytest.raises(RuntimeError, match=r"exited with 2.*\n.*--allow-probes.*--token-file"):
        serve("--cgroup", scope.path, "--allow-probes")


def test_a_running_capture_holds_up_no_later_request(dwell):
    request = probes.begin(dwell, f"type=event&event={FSYNC}")
    assert dwell.get("/threads").status == 200
    assert dwell.ask(1, f"type=event&event={FORK}").reply().status == 200
    assert not request.is_answered()
    request.hang_up()


def test_a_fifth_capture_is_refused_at_once(dwell):
    requests = [probes.begin(dwell, f"type=event&event={FSYNC}") for _ in range(4)]
    reply = dwell.ask(300, f"type=event&event={FSYNC}").reply()
    assert (reply.status, "4 captures" in reply.text) == (503, True)
    for request in requests:
        request.hang_up()
