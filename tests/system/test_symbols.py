"""Names, lines and addresses as they arrive in a profile, with and without debug information."""

import re
import shutil
import signal

import pytest

from harness import MS
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.stacks import (MAIN, PROGRAMS, SOURCES, Template, assert_stack, build_id_of, line_of,
                            output_of, run, run_together, run_until_named, symbols_of,
                            user_frames)
from harness.waiting import wait_until
from harness.watching import watch
from harness.workload import Workload

pytestmark = pytest.mark.shares_daemon

SOURCE = SOURCES / "lines.c"
STACK = f"{MAIN};calls_twice;outer;inner;leaf"


def make_programs(directory):
    paths = {"gcc": PROGRAMS / "lines", "clang": PROGRAMS / "lines-clang"}
    # Files of one build ID share their names, so the others need their own.
    for name in "separate", "stripped":
        paths[name] = Template("lines").write(directory / name, name)
    output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", paths["separate"],
              directory / "separate.debug")
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={directory}/separate.debug",
              paths["separate"])
    output_of("strip", paths["stripped"])
    paths["no-pie"] = PROGRAMS / "lines-no-pie"
    return paths


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    paths = make_programs(tmp_path_factory.mktemp("symbols"))
    with Cgroup() as scope, Daemon("--cgroup", scope.path, "--frequency", 1999) as dwell:
        workloads = [Workload(scope, path) for path in paths.values()]
        profile = run_together(dwell, [*workloads, Workload(scope, "stacks/bpf_runner")], 0.2)
    return {name: profile.where(exe=str(path)) for name, path in paths.items()} | {
        "bpf": profile.where(comm="bpf_runner")}


def in_leaf(profile):
    return profile.keep(lambda sample: sample.frames[-1].name == "leaf")


@pytest.mark.parametrize("program", ["gcc", "clang", "no-pie", "separate"])
def test_inlined_frames_have_their_lines_and_two_calls_stay_apart(seen, program):
    assert_stack(seen[program], STACK, 0.95)
    profile = in_leaf(seen[program])
    weights = profile.weight_by(lambda sample: tuple(frame.line for frame in sample.frames[3:7]))
    assert set(weights) == {
        tuple(line_of(SOURCE, comment)
              for comment in ("main's call", call, "outer's call", "inner's call"))
        for call in ("the first call", "the second call")
    }
    assert {frame.source for sample in profile.samples for frame in sample.frames[3:]} == {
        str(SOURCE)}
    assert profile.weight_by(lambda sample: sample.frames[-1].line).most_common(1)[0][0] == (
        line_of(SOURCE, "the loop"))


@pytest.mark.parametrize("program", ["gcc", "no-pie"])
def test_addresses_are_those_that_addr2line_takes(seen, program):
    profile = in_leaf(seen[program])
    assert profile.samples
    for frames in {sample.frames[3:] for sample in profile.samples}:
        addresses = dict.fromkeys(hex(frame.address) for frame in reversed(frames))
        printed = output_of("addr2line", "-fi", "-e", frames[0].file, *addresses)
        assert re.findall(r"(.*)\n.*:(\d+)", printed) == [
            (frame.name, str(frame.line)) for frame in reversed(frames)]


def test_a_stripped_program_has_one_frame_for_each_function(seen):
    starts = {name: f"stripped+{addresses.start:#x}"
              for name, addresses in symbols_of(PROGRAMS / "lines").items()}
    stack = ";".join(starts.get(name, name) for name in f"{MAIN};calls_twice;leaf".split(";"))
    assert_stack(seen["stripped"], stack, 0.95)


def test_the_comments_say_which_file_lacks_symbols_and_how_to_get_them(seen):
    profile = seen["stripped"]
    [exe], [build_id] = profile.values_of("exe"), profile.values_of("build_id")
    complaint = re.compile(r"([\d.]+)% of the weight has frames without symbols in (.*)\.")
    shares = {match[2]: float(match[1]) for match in map(complaint.match, profile.comments)
              if match}
    total = sum(each.weight for each in seen.values())
    assert shares[f"{exe} (build ID {build_id})"] == pytest.approx(100 * profile.weight / total,
                                                                   abs=2)
    assert not [file for file in shares if "separate" in file]
    assert any("DEBUGINFOD_URLS" in text for text in profile.comments)


def test_a_bpf_program_has_its_name(seen):
    inside = seen["bpf"].keep(lambda sample: any(
        re.fullmatch(r"bpf_prog_[0-9a-f]{16}_countdown", name) for name in sample.names))
    assert inside.weight > seen["bpf"].weight / 2, seen["bpf"]
    assert_stack(inside.under("bpf_test_run"), f"{MAIN};run_program;syscall")


def test_a_debug_file_that_is_installed_later_names_the_frames_seen_before(dwell, scope, tmp_path):
    program = make_programs(tmp_path)["separate"]
    hidden = (tmp_path / "separate.debug").rename(tmp_path / "hidden")
    workload = Workload(scope, program)
    assert not run_together(dwell, [workload], 0.15).under("calls_twice").samples

    hidden.rename(tmp_path / "separate.debug")
    assert_stack(run_until_named(dwell, [workload], 0.15, ["calls_twice"])[-1], STACK, 0.95)


def test_slow_dwarf_costs_only_lines(dwell, scope, tmp_path):
    slow = tmp_path / "slow"
    output_of("gcc", "-o", slow, SOURCES / "slow_dwarf.s")

    def spin_and_stop():
        process = scope.start(slow)
        wait_until(lambda: scope.cpu_ns() > 200 * MS, "it has spun")
        process.send_signal(signal.SIGSTOP)

    assert_stack(watch(dwell, spin_and_stop, "comm=slow"), MAIN)

    later = Workload(scope, Template("marked").write(tmp_path / "later", "still_named"))
    assert_stack(run_together(dwell, [later], 0.2, "comm=later"), f"{MAIN};still_named")


def test_a_file_whose_tables_are_corrupt_costs_only_its_own_names(dwell, scope, tmp_path):
    spoilt = Template("marked").write(tmp_path / "spoilt", "never_seen")
    content = spoilt.read_bytes()
    # Sections come after all that is loaded, so the program still runs.
    sections = output_of("readelf", "--sections", "--wide", spoilt)
    start = int(re.findall(r"\.comment +PROGBITS +\w+ (\w+)", sections)[0], 16)
    spoilt.write_bytes(content[:start].ljust(len(content), b"\xa5"))
    sound = shutil.copy(PROGRAMS / "marked", tmp_path)
    profile = watch(dwell, lambda: [run(scope, path, 150) for path in (spoilt, sound)])

    assert_stack(profile.where(build_id=build_id_of(sound)), f"{MAIN};marked_function", 0.9)
    own = profile.where(comm="spoilt")
    assert_stack(own, "spoilt+0x*;__libc_start_main;__libc_start_call_main;spoilt+0x*;spoilt+0x*",
                 0.9)
    assert not [frame for sample in own.samples for frame in user_frames(sample)
                if frame.file == str(spoilt) and "+0x" not in frame.name and "@" not in frame.name]
