"""arm64's rules: the link register, signed return addresses, and the kernel's own frames."""

import itertools
import re
from pathlib import Path

import pytest

from harness import MS
from harness.roots import broken, whole_share
from harness.waiting import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.arm64

PROCESS_ENTRY = ("_start", "__libc_start_main", "__libc_start_call_main", "main")
THREAD_ENTRY = ("thread_start", "start_thread", "enter")
PLACES = {
    "places": (*PROCESS_ENTRY, "stay"),
    "leaf": (*THREAD_ENTRY, "in_leaf", "stay"),
    "handler": (*THREAD_ENTRY, "in_handler", "trapping_leaf", "[vdso]", "on_trap", "stay"),
    "generated": (*THREAD_ENTRY, "in_generated", "[jit]", "stay"),
    "huge-frame": (*THREAD_ENTRY, "in_huge_frame", "stay"),
}


def user_frames(sample):
    """One for each address: the function that others are inlined into."""
    frames = (frame for frame in sample.frames if not frame.is_kernel)
    return [next(same) for _, same in itertools.groupby(frames, lambda f: (f.file, f.address))]


def user_stack(sample):
    return tuple(frame.file if frame.file.startswith("[") else frame.name
                 for frame in user_frames(sample))


def stacks_by_thread(profile):
    return {thread: set(map(user_stack, profile.where(thread=thread).samples))
            for thread in profile.values_of("thread")}


def await_tables(dwell):
    """An emulated CPU takes seconds to build the tables of files that it has not seen."""
    def are_loaded():
        profile = dwell.profile(1)
        return profile.under("[truncated]").weight < profile.weight / 2

    wait_until(are_loaded, "stacks are unwound")


def place(file, address):
    return f"{'[vdso]' if 'vdso' in file else Path(file).name}:{address}"


def check_every_step(dwell, workload, steps, seconds):
    """Returns the workload's truth, and the functions that it was stopped in."""
    profile, truth = dwell.observe(lambda: workload.run(0), seconds, "type=offcpu")
    expected = {tuple(place(*word.split(":")) for word in line.split())
                for line in steps.read_text().splitlines()}
    [caller_of_tour] = {stack[0] for stack in expected}

    stops = profile.where(pid=truth["pid"], state="blocked")
    assert whole_share(stops) == 1, broken(stops)
    stacks = [tuple(place(frame.file, f"{frame.address:x}") for frame in user_frames(sample))
              for sample in stops.under("main", "be_traced").samples]
    assert {stack[len(PROCESS_ENTRY):] for stack in stacks
            if stack[len(PROCESS_ENTRY)] == caller_of_tour} == expected
    return truth, {user_frames(sample)[-1].name for sample in stops.samples}


@pytest.fixture
def exact_dwell(scope, serve):
    """Its budget pays for the stack of every wait."""
    return serve("--cgroup", scope.path, "--offcpu-budget", "50%")


@pytest.mark.parametrize("build, signs", [
    ("frame_pointers", False), ("no_frame_pointers", False), ("signed", True),
    ("signed_leaves", True), ("no_cfi", True),
])
def test_the_stack_is_exact_at_every_instruction(exact_dwell, scope, tmp_path, build, signs):
    workload = Workload(scope, f"arm64/stepped_{build}", tmp_path / "steps",
                        wrapper=("env", "LD_BIND_NOW=1"))
    truth, leaves = check_every_step(exact_dwell, workload, tmp_path / "steps", 3)
    assert (truth["signed_steps"] > 0) == signs
    assert leaves >= {"tour_leaf", "large_frame", "tour_handler", "clock_getres@plt",
                      "__kernel_clock_getres", "__kernel_rt_sigreturn"}


def test_the_stack_is_exact_at_every_instruction_of_lazy_binding(exact_dwell, scope, tmp_path):
    workload = Workload(scope, "arm64/stepped_no_frame_pointers", tmp_path / "steps")
    _, leaves = check_every_step(exact_dwell, workload, tmp_path / "steps", 16)
    assert leaves >= {"_dl_runtime_resolve", "_dl_fixup"}


def test_running_threads_have_exact_stacks(dwell, scope):
    Workload(scope, "arm64/places", "run")
    wait_until(lambda: len(dwell.profile(1).under("stay").values_of("thread")) == len(PLACES),
               "every thread is in its place")
    assert stacks_by_thread(dwell.profile(2)) == {name: {stack} for name, stack in PLACES.items()}


def test_threads_that_slept_before_dwell_started_have_exact_stacks(scope, serve):
    workload = Workload(scope, "arm64/places", "sleep")
    wait_until(workload.is_asleep, "every thread is in its place")
    profile = serve("--cgroup", scope.path).profile(2, "type=offcpu")
    assert stacks_by_thread(profile) == {name: {stack} for name, stack in PLACES.items()}
    assert profile.under("__arm64_sys_ppoll").weight == profile.weight, profile


def test_the_vdso_is_unwound_though_it_has_no_cfi(dwell, scope):
    workload = Workload(scope, "system_time")
    profile = dwell.observe(lambda: workload.run(3), 3)[0]
    in_vdso = profile.keep(lambda sample: sample.names[-1] == "__kernel_clock_gettime")
    assert {user_stack(sample) for sample in in_vdso.under("ask_the_time").samples} == {
        (*PROCESS_ENTRY, "ask_the_time", "clock_gettime", "[vdso]")}
    assert whole_share(in_vdso) == 1, broken(in_vdso)


def test_the_return_from_a_signal_belongs_to_the_interrupted_code(dwell, scope):
    Workload(scope, "arm64/signals")
    await_tables(dwell)
    returning = dwell.profile(6).under("__arm64_sys_rt_sigreturn")
    interrupted = returning.under(*PROCESS_ENTRY, "interrupt_self", "kill")
    # For a few instructions the kernel holds some registers of each context.
    assert interrupted.weight >= 0.9 * returning.weight > 100 * MS, returning


def test_the_kernel_frames_of_a_wait_end_in_the_scheduler(dwell, scope):
    workload = Workload(scope, "three_waits")
    profile = dwell.observe(lambda: workload.run(1), 1, "type=offcpu")[0]
    finished = profile.keep(lambda sample: sample.values[0] > 0)
    assert {sample.names[-1] for sample in finished.samples} <= {"__schedule", "schedule_tail"}
    assert finished.under("do_nanosleep", "schedule", "__schedule").weight > 0, finished
    names = {name for sample in profile.samples for name in sample.names}
    assert not set(filter(re.compile("bpf_|dwell|kprobe|brk_|el1_dbg|switch").search, names))


def test_go_is_unwound_to_each_goroutines_start(dwell, scope):
    Workload(scope, "arm64/gopher")
    await_tables(dwell)
    profile = dwell.profile(4, "type=wall")

    def stacks_with_leaf(name):
        return {stack for stack in map(user_stack, profile.samples) if stack[-1:] == (name,)}

    assert stacks_with_leaf("main.leaf") == {("runtime.goexit", "main.compute", "main.leaf")}
    assert profile.under("runtime.goexit", "runtime.main", "main.main", "main.block").weight > 0
    running = profile.where(state="running")
    # It runs on the system stack, and calls the vDSO or, as Go 1.19 does on Linux 6.12, the kernel.
    in_clock = running.keep(lambda sample: not {"runtime.nanotime1", "__kernel_clock_gettime"}
                            .isdisjoint(sample.names))
    assert in_clock.under("main.askTheTime").weight >= 0.9 * in_clock.weight > 0, in_clock
    truncated = running.under("[truncated]")
    assert truncated.weight <= 0.02 * running.weight, truncated
