"""Processes that are gone before a profiler could look at them."""

from pathlib import Path

import pytest

from harness import IS_SANITIZED, MS
from harness.roots import broken, is_whole, whole_share
from harness.stacks import MAIN, SOURCES, Template, build_id_of, output_of, run, with_stack
from harness.watching import watch

# Each program takes three workers, and a sanitized one is too slow to start on a share of a CPU.
pytestmark = [pytest.mark.shares_daemon, *([pytest.mark.alone] if IS_SANITIZED else [])]

RUNS = 200


def in_user_code(profile):
    return profile.keep(lambda sample: not sample.frames[0].is_kernel)


def test_a_parallel_build_reaches_the_entry_point_under_the_right_exe(dwell, scope, tmp_path):
    sources = sorted(SOURCES.glob("*.c")) * 3
    (tmp_path / "Makefile").write_text(
        f"all: {' '.join(f'{index}.o' for index in range(len(sources)))}\n"
        + "".join(f"{index}.o:\n\t/usr/bin/gcc -D_GNU_SOURCE -O2 -g -c -o $@ {source}\n"
                  for index, source in enumerate(sources)))
    profile = watch(dwell, lambda: run(scope, "env", "-u", "MAKEFLAGS", "make", "-sj4", "-C",
                                       tmp_path))

    print(f"{whole_share(profile):.2%} of {profile.count} samples are whole")
    assert whole_share(profile) >= 0.98, broken(profile)
    executables = {"cc1": output_of("/usr/bin/gcc", "-print-prog-name=cc1").strip(),
                   "as": "/usr/bin/as", "gcc": "/usr/bin/gcc"}
    for comm, path in executables.items():
        own = in_user_code(profile.where(comm=comm))
        exe = str(Path(path).resolve())
        right = own.where(exe=exe, build_id=build_id_of(Path(exe))).keep(is_whole)
        assert right.weight >= 0.98 * own.weight > 0, own
        assert {sample.frames[0].file for sample in right.samples
                if "/ld-linux" not in sample.frames[0].file} == {exe}
    assert len(profile.where(comm="cc1").values_of("pid")) == len(sources)


def test_200_different_programs_of_30_ms_are_whole_under_their_own_names(dwell, scope, tmp_path):
    template = Template("marked")
    paths = {f"run_{index}": template.write(tmp_path / str(index) / f"run_{index}", f"run_{index}")
             for index in range(RUNS)}
    (tmp_path / "list").write_text("".join(f"{path} 30\n" for path in paths.values()))
    profile = watch(dwell, lambda: run(scope, "xargs", "-P2", "-L1", "-a", tmp_path / "list",
                                       "env"))

    print(f"{whole_share(profile):.2%} of {profile.count} samples are whole")
    assert whole_share(profile) >= 0.98, broken(profile)
    own_ns = right_ns = 0
    for name, path in paths.items():
        own = in_user_code(profile.where(comm=name))
        right = with_stack(own.where(exe=str(path)), f"{MAIN};{name}")
        assert right.weight > 10 * MS, own
        assert profile.under(name).values_of("exe") == {str(path)}
        own_ns += own.weight
        right_ns += own.where(exe=str(path)).keep(is_whole).weight
    assert right_ns >= 0.98 * own_ns
