"""Starting, refusing to start, and stopping."""

import json
import os
import re
import signal
import socket
import subprocess
import time

import pytest

from harness import CHECKOUT, DWELL, PATIENCE_S
from harness.daemon import Daemon
from harness.waiting import wait_until
from harness.watching import watch
from harness.workload import Workload

WITHOUT_CAPABILITIES = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")
WITHOUT_BTF = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"',
               "sh")
RESUME_HOOKS = {"dwell_resume", "dwell_resume_kp"}


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True,
                          timeout=PATIENCE_S)


@pytest.fixture
def refusal(scope, tmp_path):
    """Runs a daemon that should not start, and returns the one line in which it says why."""
    def start(*flags, wrapper=(), listen="127.0.0.1:0"):
        result = run(*wrapper, DWELL, "serve", "--cgroup", scope.path, "--data-dir", tmp_path,
                     "--listen", listen, *flags)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
        return result.stderr
    return start


def test_missing_privileges_get_one_line_with_the_fix(refusal):
    line = refusal(wrapper=WITHOUT_CAPABILITIES)
    assert "CAP_" in line and re.search("root|sudo", line)


def test_missing_btf_gets_one_line_with_the_fix(refusal):
    assert "CONFIG_DEBUG_INFO_BTF" in refusal(wrapper=WITHOUT_BTF)


def test_a_busy_port_gets_one_line_with_the_fix(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = refusal(listen=f"127.0.0.1:{port}")
    assert str(port) in line and "--listen" in line


def test_a_cgroup_that_is_none_gets_one_line_that_names_it(refusal, tmp_path):
    assert str(tmp_path) in refusal("--cgroup", tmp_path)


@pytest.mark.guest
def test_check_passes_where_dwell_runs():
    result = run(DWELL, "check")
    assert result.returncode == 0, result.stdout
    assert "BTF" in result.stdout and "CAP_BPF" in result.stdout


@pytest.mark.parametrize("wrapper, fix", [(WITHOUT_CAPABILITIES, "root|sudo"),
                                          (WITHOUT_BTF, "CONFIG_DEBUG_INFO_BTF")],
                         ids=["privileges", "btf"])
def test_check_fails_with_the_fix_for_what_is_missing(wrapper, fix):
    result = run(*wrapper, DWELL, "check")
    assert result.returncode == 1
    assert re.search(fix, result.stdout)


def test_the_capabilities_of_the_unit_are_enough(scope, serve):
    unit = (CHECKOUT / "deploy" / "dwell.service").read_text()
    granted = " ".join(re.findall("^CapabilityBoundingSet=(.*)", unit, re.MULTILINE))
    capabilities = "-all," + ",".join(granted.lower().replace("cap_", "+").split())
    wait_until(Workload(scope, "deadlock").is_asleep, "the threads are stuck")
    workload = Workload(scope, "three_paths")
    dwell = serve("--cgroup", scope.path, user="nobody", wrapper=(
        "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--no-new-privs",
        *(f"--{kind}={capabilities}" for kind in ("bounding-set", "inh-caps", "ambient-caps"))))

    profile = watch(dwell, lambda: workload.run(0.1), "type=wall")
    assert profile.under("main", "heavy_path").weight > 0, profile
    assert profile.under("left_then_right", "take_both").under("do_futex").weight > 0, profile


def bpf_objects(dwell):
    return {(kind, info[f"{kind}_id"]) for info in dwell.cgroup.descriptors()
            for kind in ("prog", "map", "link") if f"{kind}_id" in info}


def describe(kind, number):
    """Returns None for an object that the kernel does not have."""
    result = run("/usr/sbin/bpftool", "--json", kind, "show", "id", number)
    return None if "No such file" in result.stdout + result.stderr else json.loads(result.stdout)


@pytest.mark.guest
@pytest.mark.shares_daemon
def test_every_bpf_program_is_loaded_with_one_of_the_resume_hooks(dwell):
    skeleton = (DWELL.parent / "gen" / "dwell.skel.h").read_text()
    # Those of probes are loaded for a request.
    built = set(re.findall(r"struct bpf_program \*(?!dwell_p_)(\w+);", skeleton))
    loaded = {describe(kind, number)["name"] for kind, number in bpf_objects(dwell)
              if kind == "prog"}
    assert RESUME_HOOKS < built
    assert loaded - RESUME_HOOKS == built - RESUME_HOOKS
    assert len(loaded & RESUME_HOOKS) == 1


@pytest.mark.alone
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_a_signal_stops_it_within_2_s_and_leaves_nothing_in_the_kernel(dwell, scope, number):
    Workload(scope, "mixed")
    pending = dwell.ask(600)
    dwell.glance(0.1)
    objects = bpf_objects(dwell)
    assert {kind for kind, _ in objects} == {"prog", "map", "link"}
    assert all(describe(*each) for each in objects)

    start = time.monotonic()
    dwell.process.send_signal(number)
    assert dwell.process.wait(PATIENCE_S) == 0
    assert time.monotonic() - start <= 2
    pending.hang_up()
    wait_until(lambda: not dwell.cgroup.pids(), "the helpers are gone")
    wait_until(lambda: not any(describe(*each) for each in objects), "the BPF objects are gone")


def test_it_fails_when_it_can_start_no_more_helpers(scope):
    with pytest.raises(RuntimeError, match="dwell exited with 1$"):
        with Daemon("--cgroup", scope.path) as dwell:
            os.kill(dwell.cgroup.only_child_of(dwell.pid), signal.SIGKILL)
            dwell.process.wait(PATIENCE_S)
