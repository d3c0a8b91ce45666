"""The .NET that DWELL_DOTNET names. `make interop` runs these."""

import os
from pathlib import Path

import pytest

from harness.roots import is_whole
from harness.stacks import run_together
from harness.workload import Workload

pytestmark = pytest.mark.dotnet

FLAGS = ("DOTNET_PerfMapEnabled=1", "DOTNET_PerfMapStubGranularity=2")
CHAIN = ("Shop.Hot.Main", "Shop.Hot.Outer", "Shop.Hot.Middle", "Shop.Hot.Spin")


@pytest.fixture
def start(scope):
    workloads = []

    def start_with(*variables):
        workloads.append(Workload(scope, "runtimes/hot.dll", wrapper=(
            "env", "DOTNET_EnableDiagnostics_IPC=0", "DOTNET_EnableDiagnostics_Debugger=0",
            *variables, os.environ["DWELL_DOTNET"])))
        return workloads[-1]

    yield start_with
    for workload in workloads:
        for name in f"perf-{workload.pid}.map", f"jit-{workload.pid}.dump":
            Path("/tmp", name).unlink(missing_ok=True)


@pytest.mark.parametrize("variables", [
    FLAGS, FLAGS[:1], ("DOTNET_PerfMapEnabled=3",), (*FLAGS, "DOTNET_EnableWriteXorExecute=0")])
def test_a_hot_loop_has_its_name_and_its_callers(dwell, start, variables):
    workload = start(*variables)
    workload.run(1)

    running = run_together(dwell, [workload], 2).where(tid=workload.pid)

    print(f"{running.under(*CHAIN).weight / running.weight:.1%}")
    assert running.under(*CHAIN).keep(is_whole).weight >= 0.9 * running.weight, running


def test_precompiled_code_has_names_off_the_cpu_too(dwell, start):
    workload = start(*FLAGS)

    blocked = dwell.profile(1, "type=offcpu").where(pid=workload.pid, state="blocked")

    main, pool = blocked.where(tid=workload.pid), blocked.where(thread=".NET TP Worker")
    assert main.under("Shop.Hot.Main").under("System.IO.StreamReader.ReadLine").samples, main
    assert pool.samples and not blocked.under("[anon]").samples, blocked
    assert blocked.where(idle="false").values_of("tid") == {workload.pid}, blocked.where(
        idle="false")


def test_the_comments_give_the_flags_that_are_missing(dwell, start):
    profile = run_together(dwell, [start()], 0.3)

    assert any(" ".join(FLAGS) in comment for comment in profile.comments)
