"""How deep stacks go, and what their frames are called."""

import re

import pytest

from harness import IS_SLOW, MS
from harness.roots import broken, whole_share
from harness.watching import watch
from harness.workload import Workload

pytestmark = pytest.mark.shares_daemon


def profile_round(dwell, workload, query=""):
    return watch(dwell, lambda: workload.run(1 if IS_SLOW else 0.4), query)


@pytest.mark.guest
def test_a_stack_of_300_frames_is_whole_on_and_off_the_cpu(dwell, scope):
    profile = profile_round(dwell, Workload(scope, "deep", 300), "type=wall")
    for state in "running", "blocked":
        bottom = profile.where(state=state).under("bottom")
        whole = bottom.under("_start").under("main", *["descend"] * 300, "bottom")
        assert whole.weight >= 0.99 * bottom.weight > 0, bottom


def test_a_stack_that_is_too_deep_keeps_its_leaf_end_under_truncated(dwell, scope):
    bottom = profile_round(dwell, Workload(scope, "deep", 5000)).under("bottom")
    assert {sample.names[0] for sample in bottom.samples} == {"[truncated]"}
    assert bottom.under(*["descend"] * 250, "bottom").weight >= 0.99 * bottom.weight


def test_the_vdso_is_named_and_unwound(dwell, scope):
    profile = profile_round(dwell, Workload(scope, "system_time"))
    in_vdso = profile.keep(lambda sample: "vdso" in sample.frames[-1].file)
    assert in_vdso.under("main", "ask_the_time").weight >= 0.95 * in_vdso.weight > 0
    assert any("clock_get" in sample.names[-1] for sample in in_vdso.samples), in_vdso
    assert whole_share(profile) >= 0.99, broken(profile)


def test_kernel_frames_are_named_and_follow_the_user_frames(dwell, scope):
    profile = profile_round(dwell, Workload(scope, "system_time"))
    reading = profile.under("main", "read_zeros")
    assert reading.under("vfs_read").weight >= 0.8 * reading.weight > 0
    for sample in reading.under("vfs_read").samples:
        in_kernel = [frame.is_kernel for frame in sample.frames]
        assert in_kernel == sorted(in_kernel) and in_kernel[sample.names.index("vfs_read")]


@pytest.mark.guest
def test_the_profilers_own_frames_are_removed(dwell, scope):
    Workload(scope, "mixed")
    profile = dwell.glance(0.3, "type=offcpu")
    names = {name for sample in profile.samples for name in sample.names}
    assert "schedule" in names
    assert not set(filter(re.compile("bpf_|dwell|kprobe|ftrace|__traceiter").search, names))


@pytest.mark.parametrize("program, name", [
    ("mangled_cxx", r"geometry::Mesh<double>::refine(\(long\))?"),
    ("mangled_rust", r"mangled_rust::geometry::refine"),
])
def test_names_are_demangled(dwell, scope, program, name):
    profile = profile_round(dwell, Workload(scope, program))
    named = profile.keep(lambda sample: any(re.fullmatch(name, each) for each in sample.names))
    assert named.weight >= 0.95 * profile.weight > 50 * MS, profile
