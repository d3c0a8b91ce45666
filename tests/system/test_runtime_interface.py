"""What the walker does for any runtime. A toy compiler stands in for those that step."""

import pytest

from harness import BUILD, IS_SLOW, bpf_budget, probes
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.python import PYTHON, Script, python_stack
from harness.waiting import wait_until
from harness.workload import Workload

SAMPLING = ("--frequency", 49 if IS_SLOW else 499)
SLOWNESS = 5 if IS_SLOW else 1
FEW_TURNS, MANY_TURNS = 3, 40


def test_a_runtimes_programs_are_loaded_with_its_first_process(serve, scope):
    dwell = serve("--cgroup", scope.path)
    Workload(scope, "three_paths").run(0.1)
    dwell.cut()
    before = bpf_budget.list_loaded(dwell.cgroup)

    Script(scope, PYTHON, "busy.py").run(0.1)
    dwell.cut()
    # For samples, waits and wakers.
    wait_until(lambda: len(bpf_budget.list_loaded(dwell.cgroup) - before) == 3, "they are loaded")


def test_a_capture_gets_a_runtime_whose_first_process_comes_later(serve, scope):
    dwell = serve("--cgroup", scope.path, *probes.UNLIMITED)
    request = probes.begin(dwell, "type=event&event=page-faults", 4 * SLOWNESS)
    while not request.is_answered():
        Script(scope, PYTHON, "busy.py").run(0.2)
    assert request.profile().keep(python_stack).samples


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """A daemon that has the toy runtime, and a program that waited before it started."""
    program = probes.private_copy(tmp_path_factory.mktemp("toy"), "toy_jit")
    with Cgroup() as scope:
        workload = Workload(scope, str(program))
        wait_until(workload.is_asleep, "all threads wait")
        with Daemon("--cgroup", scope.path, *SAMPLING, *probes.UNLIMITED,
                    program=BUILD / "toy/dwell") as dwell:
            workload.run(0.1 * SLOWNESS)
            dwell.cut()
            yield dwell, workload


def walkers_of(sample, turns):
    """Checks that the stack is whole and exact. Returns who stepped through the toy's frames."""
    assert sample.names[0] != "[truncated]", sample.names
    start = sample.names.index("turn")
    names = sample.names[start:start + 2 * turns + 2]
    assert names[:-1:2] == ["turn"] * (turns + 1) and names[-1].endswith("_leaf")
    walkers, numbers = zip(*(name.split("_") for name in names[1:-1:2]))
    assert list(map(int, numbers)) == list(range(turns, 0, -1))
    return tuple(dict.fromkeys(reversed(walkers)))


@pytest.fixture(scope="module")
def busy(toy):
    dwell, workload = toy
    return dwell.observe(lambda: workload.run(0.3 * SLOWNESS), query="type=cpu")[0]


@pytest.mark.guest
def test_generated_and_native_frames_take_turns_in_the_kernel(busy):
    found = busy.under("shallow_leaf").weight_by(lambda sample: walkers_of(sample, FEW_TURNS))
    assert found[("kernel",)] > 0.8 * found.total()


@pytest.mark.guest
def test_user_space_finishes_a_walk_with_more_turns_than_tail_calls(busy):
    found = busy.under("deep_leaf").weight_by(lambda sample: walkers_of(sample, MANY_TURNS))
    assert found[("kernel", "reader")] > 0.8 * found.total()


@pytest.mark.guest
def test_a_sleeper_is_walked_through_generated_code(toy):
    dwell, _ = toy
    asleep = dwell.glance(0.1, "type=offcpu").where(thread="sleeper")
    assert set(asleep.weight_by(lambda sample: walkers_of(sample, FEW_TURNS))) == {("reader",)}


@pytest.mark.guest
def test_a_probe_is_walked_through_generated_code(toy):
    dwell, workload = toy
    profile, truth = probes.capture(dwell, f"type=calls&function={workload.path}:shallow_leaf",
                                    lambda: workload.run(0.1))
    assert profile.count == truth["rounds"]
    assert ("kernel",) in {walkers_of(sample, FEW_TURNS) for sample in profile.samples}
