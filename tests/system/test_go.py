"""Go programs, which are unwound and named from their pclntab. `make interop` tries other Gos."""

import os
import re
import subprocess

import pytest

from harness import BUILD, IN_GUEST
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.stacks import SOURCES, assert_stack, line_of, output_of, run_together
from harness.workload import Workload

GO = os.environ.get("DWELL_GO", "/usr/bin/go")
SOURCE = SOURCES / "gopher" / "main.go"
MAIN = "runtime.goexit;runtime.main;main.main"
BUILDS = {
    "plain": (0, []),
    "stripped": (0, ["-ldflags=-s -w"]),
    "cgo": (1, []),
    "cgo-stripped": (1, ["-ldflags=-s -w"]),
    "cgo-external": (1, ["-ldflags=-s -w -linkmode=external"]),
}
# It needs the standard library compiled anew, which is too slow for `make test`.
if "DWELL_GO" in os.environ:
    BUILDS["cgo-pie"] = (1, ["-ldflags=-s -w", "-buildmode=pie"])


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    cache = directory / "cache" if IN_GUEST else BUILD / "go"
    for name, (cgo, flags) in BUILDS.items():
        subprocess.run([GO, "build", "-buildvcs=false", "-o", directory / name, *flags],
                       cwd=SOURCE.parent, check=True,
                       env={"PATH": "/usr/bin", "CC": "gcc", "CGO_ENABLED": str(cgo),
                            "GOCACHE": str(cache), "GOPATH": str(directory / "path"),
                            "GOGC": "800", "GOPROXY": "off", "GOTOOLCHAIN": "local"})
    with Cgroup() as scope, Daemon("--cgroup", scope.path, "--frequency", 1999) as dwell:
        profile = run_together(dwell, [Workload(scope, directory / name) for name in BUILDS], 0.2)
    return {name: profile.where(exe=str(directory / name)) for name in BUILDS}


@pytest.mark.parametrize("build", BUILDS)
def test_a_goroutine_has_its_whole_stack_with_inlined_calls_and_lines(seen, build):
    assert seen[build].under("[truncated]").weight <= 0.02 * seen[build].weight, seen[build]
    profile = seen[build].keep(lambda sample: sample.frames[-1].name == "main.leaf")
    assert profile.weight > 0.1 * seen[build].weight, seen[build]
    assert_stack(profile, f"{MAIN};main.outer;main.inlined;main.leaf", 1)
    assert {tuple((frame.source, frame.line) for frame in sample.frames[2:5])
            for sample in profile.samples} == {
        tuple((str(SOURCE), line_of(SOURCE, f"{name}'s call"))
              for name in ("main", "outer", "inlined"))}


@pytest.mark.parametrize("build", [name for name in BUILDS if name.startswith("cgo")])
def test_c_code_is_under_the_goroutine_that_called_it(seen, build):
    in_c = "spin_in_c" if build == "cgo" else f"{build}+0x*"
    # Before Go 1.21 asmcgocall saves no frame pointer, so the way back leads past its caller.
    minor_version = int(re.findall(r"go1\.(\d+)", output_of(GO, "version"))[0])
    cgocall = "runtime.cgocall;" if minor_version >= 21 else ""
    profile = seen[build].under("runtime.asmcgocall")
    assert profile.weight > 0.1 * seen[build].weight, seen[build]
    assert_stack(profile, f"{MAIN};main.visitC;main._Cfunc_spin_in_c;{cgocall}"
                 f"runtime.asmcgocall*;{in_c}", 0.95)
