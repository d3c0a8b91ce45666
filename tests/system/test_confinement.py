"""What each process of `dwell serve` is allowed, by /proc, and that root's files still serve."""

import contextlib
import http.client
import json
import os
import re
import signal
import ssl
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT, DWELL, PATIENCE_S
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.history import between, by_stack, start_working
from harness.receiver import Receiver, make_tls
from harness.terminal import run_dwell
from harness.waiting import wait_until

SERVER_ID = 2100000000
HELD_SETS = "CapInh", "CapPrm", "CapEff", "CapAmb"
# DAC_READ_SEARCH, KILL, IPC_LOCK, SYS_PTRACE, SYS_ADMIN, SYSLOG, PERFMON, BPF, CHECKPOINT_RESTORE
COLLECTOR_CAPABILITIES = sum(1 << number for number in (2, 5, 14, 19, 21, 34, 38, 39, 40))


def statuses(pid: int) -> list[dict[str, str]]:
    """One for each thread."""
    found = [dict(re.findall(r"(\w+):\t(.*)", path.read_text()))
             for path in Path(f"/proc/{pid}/task").glob("*/status")]
    assert found
    return found


def open_files(pid: int) -> list[str]:
    listing = subprocess.run(["find", f"/proc/{pid}/fd", "-type", "l", "-printf", "%l\n"],
                             capture_output=True, text=True)
    return listing.stdout.splitlines()


def assert_confined(pid: int, uid: int) -> None:
    for thread in statuses(pid):
        assert thread["Uid"].split() == [str(uid)] * 4
        assert {int(thread[name], 16) for name in HELD_SETS} == {0}
        assert (thread["NoNewPrivs"], thread["Seccomp"]) == ("1", "2")
    # The kernel gives root the files of a process that cannot be dumped or traced.
    assert Path(f"/proc/{pid}/mem").stat().st_uid == 0
    assert not [name for name in open_files(pid) if re.search("bpf|btf|perf_event", name)
                and name.startswith("anon_inode:")]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Only root can enter it."""
    home = tmp_path_factory.mktemp("home")
    home.chmod(0o700)
    (home / "src").mkdir(0o700)
    (home / "src/main.c").write_text("int main;\n")
    (home / "token").touch(0o600)
    (home / "token").write_text("first\n")
    return home


@pytest.fixture(scope="module")
def backend(home):
    with Receiver(tls=make_tls(home)) as receiver:
        yield receiver


@pytest.fixture(scope="module")
def as_root(home, backend):
    with Cgroup() as scope, Daemon(
            "--cgroup", scope.path, "--source-dir", home / "src",
            "--otlp-url", backend.url.replace("127.0.0.1", "localhost"),
            "--otlp-auth-file", home / "token", "--otlp-ca-file", home / "ca.pem",
            data_dir=home / "data") as dwell:
        start_working(scope)
        yield dwell


@pytest.mark.guest
def test_under_root_the_server_is_a_user_of_its_own_with_nothing(as_root):
    assert as_root.profile(1).weight > 0
    assert_confined(as_root.server_pid, SERVER_ID)
    assert any(name.endswith("history.db") for name in open_files(as_root.server_pid))
    for thread in statuses(as_root.server_pid):
        assert thread["Gid"].split() == [str(SERVER_ID)] * 4
        assert (thread["Groups"].strip(), int(thread["CapBnd"], 16)) == ("", 0)


def test_each_thread_of_the_collector_keeps_only_what_it_needs(as_root):
    for thread in statuses(as_root.pid):
        assert [int(thread[name], 16) for name in (*HELD_SETS, "CapBnd")] == [
            0, COLLECTOR_CAPABILITIES, COLLECTOR_CAPABILITIES, 0, COLLECTOR_CAPABILITIES]
        assert thread["NoNewPrivs"] == "1"


def test_the_history_stays_roots_alone(as_root):
    files = [as_root.data_dir, *as_root.data_dir.glob("history.db*")]
    assert len(files) > 1
    assert {(file.stat().st_uid, file.stat().st_mode & 0o077) for file in files} == {(0, 0)}


def test_sources_in_a_private_home_are_shown(as_root):
    reply = as_root.get("/api/v1/source?file=/build/main.c")
    assert json.loads(reply.text)["text"] == "int main;\n"


def test_private_credentials_are_read_again_when_they_are_replaced(as_root, home, backend):
    (home / "next").touch(0o600)
    (home / "next").write_text("second\n")
    (home / "next").replace(home / "token")
    wait_until(lambda: any(push.headers["Authorization"] == "Bearer second"
                           for push in backend.accepted()), "a push has the new token")


def test_a_killed_broker_is_replaced_with_its_server_and_the_history_is_whole(scope):
    start_working(scope)
    with Daemon("--cgroup", scope.path) as dwell:
        dwell.may_lose_server = True
        live, first = dwell.profile(1), dwell.server_pid
        os.kill(*dwell.cgroup.pids_named("dwell-files"), signal.SIGKILL)
        wait_until(lambda: dwell.server_pid != first, "there is a new server")
        assert by_stack(dwell.recall(between(live))) == by_stack(live)
        assert_confined(dwell.server_pid, SERVER_ID)
        assert len(dwell.cgroup.pids_named("dwell-files")) == 1


def test_a_new_server_needs_the_files_of_the_token_and_the_key_no_more(scope, tmp_path):
    make_tls(tmp_path)
    context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    token, cert, key = (tmp_path / name for name in ("token", "ca.pem", "key.pem"))
    token.write_text("the-token-of-this-test\n")
    with Daemon("--cgroup", scope.path, "--token-file", token, "--tls-cert", cert,
                "--tls-key", key) as dwell:
        def status_with(offered):
            with contextlib.closing(http.client.HTTPSConnection(
                    "127.0.0.1", dwell.port, timeout=PATIENCE_S, context=context)) as connection:
                connection.request("GET", "/help", headers={"Authorization": f"Bearer {offered}"})
                return connection.getresponse().status

        token.write_text("another-token\n")
        key.unlink()
        dwell.may_lose_server = True
        first = dwell.server_pid
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: dwell.server_pid != first, "there is a new server")
        assert (status_with("the-token-of-this-test"), status_with("another-token")) == (200, 401)


def test_with_the_units_capabilities_the_server_keeps_the_user_and_none_of_them(scope, serve):
    unit = (CHECKOUT / "deploy" / "dwell.service").read_text()
    granted = " ".join(re.findall("^AmbientCapabilities=(.*)", unit, re.MULTILINE))
    capabilities = "-all," + ",".join(granted.lower().replace("cap_", "+").split())
    dwell = serve("--cgroup", scope.path, user="nobody", wrapper=(
        "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
        *(f"--{kind}={capabilities}" for kind in ("bounding-set", "inh-caps", "ambient-caps"))))
    assert_confined(dwell.server_pid, 65534)
    assert {int(thread["CapAmb"], 16) for thread in statuses(dwell.pid)} == {0}


def test_check_says_who_runs_what():
    assert re.search(f"^ok +users .*collector runs as root, and the server as user {SERVER_ID} ",
                     run_dwell("check", "--config", os.devnull).stdout, re.MULTILINE)
    lacking = subprocess.run(["setpriv", "--bounding-set=-setuid", DWELL, "check"],
                             capture_output=True, text=True)
    assert re.search("^warning +users .*server as root.*CAP_SETUID", lacking.stdout, re.MULTILINE)
