"""Code that is hard to unwind. The programs run side by side, and share one profile."""

import re
from pathlib import Path
from subprocess import DEVNULL

import pytest

from harness import MS, SECOND
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.roots import broken, whole_share
from harness.stacks import (MAIN, PROGRAMS, THREAD, assert_stack, output_of, run_together,
                            symbols_of, user_frames, user_stack, with_stack)
from harness.watching import watch
from harness.workload import Workload

pytestmark = pytest.mark.alone

# Debian's shared musl is stripped, and its clone() has neither a size nor unwind data.
MUSL_MAIN = "_start;libc.so+0x*;main"
EXPECTED = {
    ("awkward", "on_own_stack"): f"{MAIN};on_own_stack;trap;__restore_rt;on_trap;spin",
    ("awkward", "on_alternate_stack"):
        f"{MAIN};on_alternate_stack;trap;__restore_rt;on_trap;spin",
    ("awkward", "realigned"): f"{MAIN};realigned;spin",
    ("awkward", "with_alloca"): f"{MAIN};with_alloca;spin",
    ("awkward", "with_cold_part"): f"{MAIN};with_cold_part;seldom;spin",
    ("awkward", "huge_running"): f"{MAIN};huge_running;huge_frame;spin",
    ("awkward", "through_generated_code"): f"{MAIN};through_generated_code;[anon];spin",
    ("awkward", "in_vdso"): f"{MAIN};in_vdso",
    ("awkward", "in_strings"): f"{MAIN};in_strings",
    ("awkward", "binding_lazily"): f"{MAIN};binding_lazily",
    ("awkward-no-pie", "realigned"): f"{MAIN};realigned;spin",
    ("awkward-static", "on_own_stack"):
        f"{MAIN};on_own_stack;trap;__restore_rt;on_trap;spin",
    ("awkward-static", "in_thread"): f"{THREAD};thread_body;spin",
    ("awkward-static-pie", "with_alloca"): f"{MAIN};with_alloca;spin",
    ("awkward-musl", "called_back"):
        f"{MUSL_MAIN};called_back;qsort_r;libc.so+0x*;compare_slowly;spin",
    ("awkward-musl", "in_thread"): "libc.so+0x*;libc.so+0x*;thread_body;spin",
    ("awkward-musl-static", "on_own_stack"):
        "_start;libc_start_main_stage2;main;on_own_stack;trap;__restore_rt;on_trap;spin",
    ("awkward-musl-static", "in_thread"): "*;start;thread_body;spin",
}
OTHERS = [("awkward", "very_deep"), ("awkward", "huge_asleep")]
BEYOND_A_COPY = {"on_alternate_stack", "huge_running"}
MAX_USER_FRAMES = 512
ROUND_S = 0.12


@pytest.fixture(scope="module")
def scope():
    with Cgroup() as cgroup:
        yield cgroup


@pytest.fixture(scope="module")
def dwell(scope):
    with Daemon("--cgroup", scope.path, "--frequency", 2999) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def profiles(dwell, scope):
    """Wall profiles, by program and case."""
    workloads = {
        (program, case): Workload(scope, f"stacks/{program}", case, wrapper=(
            ("env", "LD_BIND_NOT=1") if case == "binding_lazily" else ()))
        for program, case in [*EXPECTED, *OTHERS]
    }
    # Until a process's tables are in the kernel, its walks have only a copy of the stack's top.
    run_together(dwell, workloads.values(), 0.03)
    profile = run_together(dwell, workloads.values(), ROUND_S, "type=wall")
    return {key: profile.where(pid=workload.pid) for key, workload in workloads.items()}


def running(profiles, case, program="awkward"):
    return profiles[program, case].where(state="running")


def assert_running_stack(profile, stack):
    assert profile.weight > 3 * MS
    assert with_stack(profile, stack).weight >= 0.9 * profile.weight, profile


@pytest.mark.parametrize("program, case", EXPECTED)
def test_the_stack_is_exactly_as_written(profiles, program, case):
    profile = running(profiles, case, program)
    assert_running_stack(profile, EXPECTED[program, case])
    # A process's first sample in a file is finished from a copy of the stack's top.
    allowed = 0.03 * profile.weight if case in BEYOND_A_COPY else 0
    assert profile.under("[truncated]").weight <= allowed, profile.under("[truncated]")


def test_the_vdso_is_a_file_like_any_other(profiles):
    inside = running(profiles, "in_vdso").keep(lambda sample: sample.frames[-1].file == "[vdso]")
    assert_running_stack(inside, f"{MAIN};in_vdso;clock_gettime;*")


def test_the_string_functions_of_glibc_are_named_under_their_caller(profiles):
    leaves = {user_stack(sample).removeprefix(f"{MAIN};in_strings;")
              for sample in running(profiles, "in_strings").samples}
    for name in "memset", "mem(cpy|move)", "strlen", "strchr", "strcmp":
        assert any(re.fullmatch(rf"__{name}_\w+", leaf) for leaf in leaves), leaves


def test_lazy_binding_is_unwound_through_the_loader(profiles):
    profile = running(profiles, "binding_lazily").under("_dl_fixup")
    assert_running_stack(profile, f"{MAIN};binding_lazily;_dl_runtime_resolve*;_dl_fixup")


def test_a_cold_part_counts_as_its_function(profiles):
    cold = symbols_of(PROGRAMS / "awkward")["with_cold_part.cold"]
    callers = {user_frames(sample)[4]
               for sample in running(profiles, "with_cold_part").under("seldom").samples}
    assert {(frame.name, frame.address in cold) for frame in callers} == {("with_cold_part", True)}


def test_deep_recursion_keeps_its_leaf_end_under_truncated(profiles):
    profile = running(profiles, "very_deep")
    assert_running_stack(profile, "[truncated];" + "descend;" * (MAX_USER_FRAMES - 1) + "spin")


def test_a_thread_asleep_under_a_frame_of_1_mb_is_whole(profiles):
    profile = profiles["awkward", "huge_asleep"].where(state="blocked").under("doze")
    assert profile.weight > 0.9 * ROUND_S * SECOND
    assert with_stack(profile, f"{MAIN};huge_asleep;huge_frame;doze").weight == profile.weight


def instructions_of(program, *selection):
    listing = output_of("objdump", "--no-show-raw-insn", *selection, program)
    return {int(address, 16) for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)
            if not re.search("nop|xchg", text)}


@pytest.fixture(scope="module")
def stepped(dwell, scope):
    """The samples taken in the handler, and so with the program stopped at some instruction."""
    workload = Workload(scope, "stacks/stepped", wrapper=("env", "LD_BIND_NOT=1"))
    profile = run_together(dwell, [workload], 0.6).where(pid=workload.pid)
    # GCC writes no unwind data for the push in set_flags. While the kernel sets the handler up, the
    # instruction pointer is the handler's before the stack pointer is.
    # Linux 6.1 has that code inlined.
    is_inlined = " x64_setup_rt_frame" not in Path("/proc/kallsyms").read_text()
    setting_up = "arch_do_signal_or_restart$" if is_inlined else "setup_rt_frame"
    return profile.under("on_step").keep(
        lambda sample: not re.search(f"set_flags|{setting_up}", " ".join(sample.names)))


def stacks_by_interrupted_address(profile):
    found = {}
    for sample in profile.samples:
        frames = user_frames(sample)
        below = frames[:[frame.name for frame in frames].index("__restore_rt")]
        if below[-1].file == str(PROGRAMS / "stepped"):
            found.setdefault(below[-1].address, set()).add(";".join(frame.name for frame in below))
    return found


@pytest.mark.parametrize("path", ["realigns", "realigns;allocates",
                                  "realigns;allocates;saves_registers"])
def test_every_instruction_of_a_prologue_and_an_epilogue_unwinds(stepped, path):
    stacks = stacks_by_interrupted_address(stepped)
    addresses = instructions_of(PROGRAMS / "stepped", f"--disassemble={path.split(';')[-1]}")
    assert len(addresses) > 8
    assert ({address: stacks.get(address) for address in addresses}
            == dict.fromkeys(addresses, {f"{MAIN};{path}"}))


def test_every_instruction_of_a_plt_stub_unwinds(stepped):
    plt = instructions_of(PROGRAMS / "stepped", "--disassemble", "--section=.plt")
    stacks = stacks_by_interrupted_address(stepped)
    seen = [stack for address in sorted(plt & stacks.keys()) for stack in stacks[address]]
    caller = f"{MAIN};realigns;allocates;saves_registers"
    # Two instructions that all stubs share, and the three of this one.
    assert [stack.rpartition(";")[0] for stack in seen] == [caller] * 5
    assert seen[2:] == [f"{caller};plugin_do_nothing@plt"] * 3


def test_no_stack_of_a_stepped_program_is_broken(stepped):
    assert stepped.count > 100
    assert not broken(stepped).samples


@pytest.fixture(scope="module")
def openssl(dwell, scope):
    algorithms = ("sha1", "sha256", "sha512", "md5", "-evp aes-128-gcm", "-evp aes-256-cbc",
                  "-evp chacha20-poly1305", "-evp sha3-256", "rsa2048", "ecdsap256", "ecdhx25519")
    processes = {}

    def measure():
        for name in algorithms:
            processes[name] = scope.start("/usr/bin/openssl", "speed", "-elapsed", "-seconds", 1,
                                          "-bytes", 16384, *name.split(),
                                          stdout=DEVNULL, stderr=DEVNULL)
        assert [process.wait() for process in processes.values()] == [0] * len(algorithms)

    # Eleven busy processes would starve the worker, and then the host would take every walk.
    watch(dwell, lambda: scope.start("/usr/bin/openssl", "speed", "-seconds", 1, "-bytes", 16384,
                                     "sha1", stdout=DEVNULL, stderr=DEVNULL).wait())
    profile = watch(dwell, measure).where(exe="/usr/bin/openssl")
    return {name: profile.where(pid=process.pid) for name, process in processes.items()}


def test_the_assembly_of_openssl_reaches_the_entry_point(openssl):
    shares = {name: whole_share(profile) for name, profile in openssl.items()}
    assert {name: (share, broken(openssl[name])) for name, share in shares.items()
            if share < 0.98} == {}
    assert_stack(openssl["sha256"].under("EVP_Digest"),
                 "openssl+0x*;__libc_start_main;__libc_start_call_main;"
                 "openssl+0x*;openssl+0x*;openssl+0x*;openssl+0x*;openssl+0x*;EVP_Digest")
