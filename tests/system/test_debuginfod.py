"""Names from a debuginfod server on loopback, and profiles while one hangs."""

import ctypes
import socket
from subprocess import DEVNULL
from urllib.request import ProxyHandler, build_opener

import pytest

from harness import PATIENCE_S
from harness.stacks import (MAIN, Template, assert_stack, build_id_of, output_of, run_together,
                            run_until_named)
from harness.waiting import wait_until
from harness.workload import Workload

UNNAMED = "fetched+0x*;__libc_start_main;__libc_start_call_main;fetched+0x*;fetched+0x*"
CLONE_NEWNET = 0x40000000


@pytest.fixture
def stripped(tmp_path):
    """A program whose debug file is in `archive` beside it, where dwell does not look."""
    path = Template("marked").write(tmp_path / "fetched", "from_the_server")
    (tmp_path / "archive").mkdir()
    output_of("objcopy", "--only-keep-debug", path, tmp_path / "archive" / "kept.debug")
    output_of("strip", path)
    return path


@pytest.fixture
def private_network():
    """debuginfod listens on every interface, so the test moves to where there is only loopback."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            output_of("busybox", "ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


def with_server(port):
    return "env", "no_proxy=127.0.0.1", f"DEBUGINFOD_URLS=http://127.0.0.1:{port}"


def has_file(port, build_id):
    try:
        url = f"http://127.0.0.1:{port}/buildid/{build_id}/debuginfo"
        build_opener(ProxyHandler({})).open(url, timeout=PATIENCE_S).close()
        return True
    except OSError:
        return False


def test_a_real_debuginfod_names_a_stripped_program(private_network, scope, outside, serve,
                                                    stripped):
    port = 8002
    outside.start("env", "-u", "DEBUGINFOD_URLS", "debuginfod", "--port", port, "--database",
                  ":memory:", "--scan-file-dir", stripped.parent / "archive", stdout=DEVNULL,
                  stderr=DEVNULL)
    wait_until(lambda: has_file(port, build_id_of(stripped)), "debuginfod has scanned its files")
    dwell = serve("--cgroup", scope.path, wrapper=with_server(port))
    workload = Workload(scope, stripped)

    profile = run_until_named(dwell, [workload], 0.15, ["from_the_server"])[-1]
    assert_stack(profile, f"{MAIN};from_the_server", 0.95)
    assert {frame.source.rpartition("/")[2] for sample in profile.samples
            for frame in sample.frames if frame.name == "from_the_server"} == {"marked.c"}


def test_profiles_come_while_the_server_hangs(scope, serve, stripped):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        dwell = serve("--cgroup", scope.path, wrapper=with_server(server.getsockname()[1]))
        workloads = [Workload(scope, stripped), Workload(scope, "stacks/marked")]
        first = run_together(dwell, workloads, 0.15)
        with server.accept()[0] as client:
            assert build_id_of(stripped).encode() in client.recv(4096)
            second = run_together(dwell, workloads, 0.15)
            # The request is still open, so neither profile has waited for its end.
            with pytest.raises(BlockingIOError):
                client.recv(1, socket.MSG_DONTWAIT)

    for profile in first, second:
        assert_stack(profile.where(pid=workloads[0].pid), UNNAMED, 0.95)
        assert_stack(profile.where(pid=workloads[1].pid), f"{MAIN};marked_function", 0.95)
