"""Python frames, judged by the interpreter's own tracebacks. `make interop` sets DWELL_PYTHON."""

import pytest

from harness import IS_SLOW
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.python import PYTHON, Script, python_stack
from harness.roots import whole_share
from harness.stacks import output_of, user_frames
from harness.waiting import wait_until
from harness.workload import workload_path

SAMPLING = ("--frequency", 49, "--offcpu-budget", "10%") if IS_SLOW else ("--frequency", 1999)
SLOWNESS = 5 if IS_SLOW else 1
EVALUATOR = "_PyEval_EvalFrameDefault"


class Stage:
    """A daemon that has read the interpreter, and a program that waited before it started."""

    def __init__(self, dwell, scope, waits):
        self.dwell, self.scope, self.waits = dwell, scope, waits
        wait_until(self.sees_sleepers, "dwell has read the interpreter")

    def sees_sleepers(self):
        self.asleep = self.dwell.profile(1, f"type=offcpu&pid={self.waits.pid}")
        return all(map(python_stack, self.asleep.where(state="blocked").samples))

    def play(self, script, seconds, query=""):
        """Returns all that has happened to the script, or that the query selects."""
        script.run(seconds * SLOWNESS)
        self.dwell.cut()
        return self.recall(query or f"pid={script.pid}")

    def recall(self, query):
        return self.dwell.recall(f"last=1h&{query}")


@pytest.fixture(scope="module")
def stage():
    with Cgroup() as scope:
        # A free-threaded build has no GIL otherwise.
        waits = Script(scope, PYTHON, "waits.py", ("env", "PYTHON_GIL=1"))
        wait_until(waits.is_asleep, "all threads wait")
        with Daemon("--cgroup", scope.path, *SAMPLING) as dwell:
            yield Stage(dwell, scope, waits)


def test_threads_that_blocked_before_dwell_started_show_their_lines(stage):
    for name, stack in stage.waits.stacks().items():
        assert set(stage.asleep.where(thread=name).weight_by(python_stack)) == {stack}
    assert stage.waits.stacks()["on_lock"][-1] == ("on_lock", *stage.waits.place_of("blocks"))
    assert stage.asleep.where(thread="on_lock").weight == pytest.approx(stage.asleep.duration_ns,
                                                                        rel=0.05)


def test_waits_for_work_are_idle_and_other_waits_are_not(stage):
    assert {sample.labels["thread"]: (sample.labels["reason"], sample.labels["idle"])
            for sample in stage.asleep.samples if sample.labels["thread"].startswith("on_")} == {
        "on_lock": ("lock", "false"), "on_future": ("lock", "false"),
        "on_full_queue": ("lock", "false"), "on_child": ("poll", "false"),
        "on_queue": ("lock", "true"), "on_pool": ("lock", "true"),
        "on_selector": ("poll", "true"), "on_asyncio": ("poll", "true"),
    }


@pytest.fixture(scope="module")
def contest(stage):
    return stage.play(stage.waits, 0.5, f"type=wall&pid={stage.waits.pid}")


def has_function(name):
    return lambda sample: any(each.split(".")[-1] == name for each, _, _ in python_stack(sample))


def test_a_wait_for_the_gil_is_one_for_a_lock_and_never_idle(contest):
    rivals = contest.keep(has_function("rival"))
    blocked, at_gil = rivals.where(state="blocked"), contest.where(state="blocked").under("[GIL]")
    assert rivals.where(state="running").samples
    assert blocked.count > 10
    assert blocked.under("[GIL]").weight > 0.98 * blocked.weight
    assert (at_gil.values_of("reason"), at_gil.values_of("idle")) == ({"lock"}, {"false"})
    # It gets there from a wait that is idle.
    assert at_gil.where(thread="consumer").keep(has_function("get")).samples
    assert contest.where(thread="consumer", idle="true").samples


@pytest.mark.arm64
def test_threads_and_the_gil_are_found_by_arm64s_registers(stage, contest):
    test_threads_that_blocked_before_dwell_started_show_their_lines(stage)
    test_a_wait_for_the_gil_is_one_for_a_lock_and_never_idle(contest)


def test_a_waker_has_its_frames(stage, contest):
    wakers = stage.recall(f"type=wakers&pid={stage.waits.pid}")
    assert wakers.keep(has_function("producer")).keep(has_function("notify")).samples


def callers_of_spin(sample):
    stack = python_stack(sample)
    names = [name for name, _, _ in stack]
    return stack[:names.index("spin")]


def assert_exact_scenes(profile, script):
    """Every sample in spin() has one of the tracebacks, and each traceback has samples."""
    expected = script.stacks()
    deep = expected.pop("recursion")
    spinning = profile.under("spin", "count").keep(lambda sample: "recursion" not in sample.names)
    found = spinning.weight_by(callers_of_spin)
    assert set(found) == set(expected.values())
    assert min(found.values()) > 0.5 * spinning.weight / len(expected)

    cut = profile.under("recursion", "spin", "count")
    assert cut.samples
    for sample in cut.samples:
        callers = callers_of_spin(sample)
        assert len(callers) > 350 and callers == deep[-len(callers):]
        assert sample.names[:2] == ["[truncated]", "recursion"]


@pytest.fixture(scope="module")
def scenes(stage):
    script = Script(stage.scope, PYTHON, "scenes.py")
    return stage.play(script, 0.8), script


def test_stacks_are_the_interpreters_own_tracebacks(scenes):
    assert_exact_scenes(*scenes)


def test_a_running_frame_has_its_line(scenes):
    profile, script = scenes
    lines = profile.under("spin", "count").weight_by(lambda sample: python_stack(sample)[-1][1:])
    assert lines[script.place_of("counts")] > 0.98 * lines.total()


def test_c_code_stands_between_its_caller_and_its_callback(scenes):
    profile, _ = scenes
    callbacks = profile.under("spin", "count").keep(has_function("compare"))
    assert callbacks.samples
    for sample in callbacks.samples:
        order = [name.split(".")[-1] for name in sample.names]
        places = [order.index(name) for name in ("callback", "key", "qsort_r", "compare", "spin")]
        assert places == sorted(places)
        assert places[1] == places[0] + 1 and places[4] == places[3] + 1


def test_python_frames_take_the_evaluators_place_in_whole_stacks(scenes):
    profile, _ = scenes
    shallow = profile.keep(lambda sample: "recursion" not in sample.names)
    assert shallow.keep(python_stack).weight > 0.98 * shallow.weight
    assert whole_share(shallow) > 0.98
    # It is the innermost frame for the few instructions that it takes to enter and leave.
    assert not shallow.under("spin").keep(lambda sample: any(
        frame.name.startswith(EVALUATOR) for frame in user_frames(sample)[:-2])).samples


def test_a_thread_without_the_gil_has_its_frames(scenes):
    profile, script = scenes
    deflating = profile.under("deflate")
    assert deflating.samples
    assert {python_stack(sample)[-1] for sample in deflating.samples} == {
        ("without_gil", *script.place_of("releases"))}


@pytest.mark.parametrize("kind", ["shared library", "stripped, in a container's environment"])
def test_other_builds_have_their_frames(stage, tmp_path, kind):
    python, wrapper = workload_path("python/embedder"), ()
    if kind != "shared library":
        output_of(PYTHON, "-m", "venv", "--without-pip", "--copies", tmp_path / "hidden")
        output_of("strip", tmp_path / "hidden/bin/python")
        (tmp_path / "env").mkdir()
        python = tmp_path / "env/bin/python"
        wrapper = ("env", "-C", tmp_path, "unshare", "--mount", "--pid", "--fork", "sh", "-c",
                   'mount --bind hidden env && exec "$@"', "-")
    script = Script(stage.scope, python, "scenes.py", wrapper)
    wait_until(lambda: stage.dwell.glance(0.2, f"type=offcpu&exe={python}").keep(
        has_function("serve")).samples, "dwell has read the interpreter")
    assert_exact_scenes(stage.play(script, 0.5, f"exe={python}"), script)


@pytest.fixture(scope="module")
def fleeting(stage):
    script = Script(stage.scope, PYTHON, "fleeting.py")
    return stage.play(script, 0.6, "type=cpu"), script


def test_code_at_a_reused_address_has_its_own_name_file_and_line(fleeting):
    profile, _ = fleeting
    found = profile.weight_by(lambda sample: python_stack(sample)[-2:])
    made = {(stack[0][0], *stack[1]) for stack in found
            if len(stack) == 2 and stack[1][0].startswith("made_") and stack[1][2] > 1}
    assert made == {
        ("even", "made_0_0", "made_0.py", 2), ("odd", "made_0_1", "made_0.py", 2),
        ("even", "made_1_0", "made_0.py", 2), ("odd", "made_1_0", "made_1.py", 2),
        ("even", "made_2_0", "made_0.py", 2), ("odd", "made_2_0", "made_0.py", 3),
    }


@pytest.mark.parametrize("function", ["forked", "brief"])
def test_processes_that_live_for_milliseconds_have_their_names(fleeting, function):
    profile, _ = fleeting
    pids = profile.under(function).values_of("pid")
    assert len(pids) == {"forked": 20, "brief": 5}[function]
    children = profile.keep(lambda sample: sample.labels["pid"] in pids)
    native = children.keep(lambda sample: EVALUATOR in sample.names and not python_stack(sample))
    assert native.weight < 0.02 * children.weight
