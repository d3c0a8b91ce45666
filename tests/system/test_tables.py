"""Programs with large unwind tables, frames and DWARF."""

import os
import shutil
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.memory import measure_memory
from harness.stacks import (MAIN, PROGRAMS, Template, assert_stack, output_of, run, run_together,
                            run_until_named)
from harness.watching import watch
from harness.workload import Workload

MB = 1 << 20
TABLE_BYTES = 13_000_000
STACK = f"{MAIN};call_with_frame;spin"
KERNEL = 'dwell_memory_bytes{part="kernel"}'
USED = 'dwell_map_used_bytes{map="tables"}'


def write_bulky(path: Path, changes: dict[str, str]) -> Path:
    """A copy with the same size and build ID, in which some bytes, given in hex, are others."""
    contents = (PROGRAMS / "bulky").read_bytes()
    for old, new in changes.items():
        assert contents.count(bytes.fromhex(old)) == 1
        contents = contents.replace(bytes.fromhex(old), bytes.fromhex(new))
    path.unlink(missing_ok=True)
    path.write_bytes(contents)
    path.chmod(0o755)
    return path


def write_distinct(directory: Path, count: int) -> list[Path]:
    return [write_bulky(directory / f"bulky{i}", {"837f837e837d8302": f"837f837e837d83{3 + i:02x}"})
            for i in range(count)]


def start_and_check(dwell, scope, paths):
    """Each comes when the one before it has its table."""
    workloads = []
    for path in paths:
        workloads.append(Workload(scope, str(path)))
        run_until_named(dwell, workloads[-1:], 0.05, ["main"])
    profile = run_together(dwell, workloads, 0.15)
    for workload in workloads:
        own = profile.where(pid=workload.pid)
        assert_stack(own, STACK)
        assert {frame.file for sample in own.samples for frame in sample.frames
                if frame.name == "spin"} == {str(workload.path)}
    return workloads


def assert_walks_stay_in_the_kernel(dwell, workloads):
    before = dwell.metrics()
    profile = run_together(dwell, workloads, 0.15)
    after = dwell.metrics()
    series = "dwell_walks_finished_on_host_total"
    assert after[series] - before[series] < 0.2 * profile.count


def test_tables_use_the_memory_that_is_free(dwell, scope, tmp_path):
    before_bytes = dwell.metrics()[KERNEL]
    workloads = start_and_check(dwell, scope, write_distinct(tmp_path, 3))
    assert_walks_stay_in_the_kernel(dwell, workloads)
    assert dwell.metrics()[USED] > 3 * TABLE_BYTES
    assert 3 * TABLE_BYTES < dwell.metrics()[KERNEL] - before_bytes < 4 * TABLE_BYTES


def test_links_and_copies_share_one_table_and_keep_their_names(dwell, scope, tmp_path):
    first, link, copy = write_bulky(tmp_path / "first", {}), tmp_path / "link", tmp_path / "copy"
    link.hardlink_to(first)
    shutil.copy(first, copy)
    start_and_check(dwell, scope, [first, link, copy])
    assert TABLE_BYTES < dwell.metrics()[USED] < 1.2 * TABLE_BYTES


def test_a_file_with_anothers_path_and_build_id_has_its_own_rules(dwell, scope, tmp_path):
    wider = {"4881ec38020300ffd64881c438020300": "4881ec38120300ffd64881c438120300",
             "470ec0840c490e08": "470ec0a40c490e08"}
    for changes in wider, {}:
        workload = Workload(scope, str(write_bulky(tmp_path / "server", changes)))
        assert_stack(run_until_named(dwell, [workload], 0.15, ["spin"])[-1], STACK)


def test_a_new_process_has_whole_stacks_through_a_large_frame(dwell, scope):
    [first] = start_and_check(dwell, scope, [PROGRAMS / "bulky"])
    profile = watch(dwell, lambda: [run(scope, first.path, 10) for _ in range(15)])
    assert_stack(profile.under("spin"), STACK, 1)


def test_dwarf_that_is_larger_than_the_memory_for_it_gives_lines(dwell, scope, tmp_path):
    program, strings = Template("lines").write(tmp_path / "large", "large"), tmp_path / "strings"
    output_of("objcopy", "--dump-section", f".debug_str={strings}", program)
    os.truncate(strings, 221 * MB)
    output_of("objcopy", "--update-section", f".debug_str={strings}", program)
    profile = run_until_named(dwell, [Workload(scope, str(program))], 0.15, ["inner"])[-1]
    assert_stack(profile, f"{MAIN};calls_twice;outer;inner;leaf", 0.95)


@pytest.mark.unsanitized
def test_the_last_program_has_whole_stacks_when_the_tables_do_not_fit(scope, tmp_path):
    with Daemon("--cgroup", scope.path, "--frequency", 499, "--max-memory", "64M") as dwell:
        workloads = start_and_check(dwell, scope, write_distinct(tmp_path, 5))
        assert_walks_stay_in_the_kernel(dwell, workloads)
        assert measure_memory(dwell.cgroup).total < 64 * MB


@pytest.mark.unsanitized
def test_a_table_that_no_worker_could_hold_gives_whole_stacks(scope):
    with Daemon("--cgroup", scope.path, "--frequency", 499, "--max-memory", "32M") as dwell:
        start_and_check(dwell, scope, [PROGRAMS / "bulky"])
