"""Who gets in on loopback without a token. The accounts exist only in dwell's mount namespace."""

import os
import re
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest

from harness import DWELL, PATIENCE_S
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.waiting import wait_until

USERS = {name: 61000 + index for index, name in enumerate(
    ["eve", "newcomer", "admin", "scraper", "logreader", "sudoer", "wheeler", "primary"])}
NAMELESS = 61999
PASSWD = "root:x:0:0::/:/bin/sh\n" + "".join(
    f"{name}:x:{uid}:{62001 if name == 'primary' else uid}::/:/bin/sh\n"
    for name, uid in USERS.items())
GROUP = ("dwell:x:62000:scraper\nadm:x:62001:logreader\nsudo:x:62002:other,sudoer\n"
         "wheel:x:62003:wheeler\nusers:x:62004:eve\n")
# A name service cache would answer for the machine's accounts.
USE_ACCOUNTS = ('for file in passwd group; do mount --bind "$0/$file" /etc/$file; done; '
                '[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd; exec "$@"')


def start_dwell(scope, directory, *flags):
    (directory / "passwd").write_text(PASSWD)
    if not (directory / "group").exists():
        (directory / "group").write_text(GROUP)
    return Daemon("--cgroup", scope.path, *flags, wrapper=(
        "env", f"SUDO_UID={USERS['admin']}", "unshare", "--mount", "sh", "-ec", USE_ACCOUNTS,
        directory))


def as_user(user):
    uid = str(USERS.get(user, user))
    return ["setpriv", "--reuid", uid, "--regid", uid, "--clear-groups"]


def start_curl(user, *arguments, wrapper=()):
    return subprocess.Popen([*as_user(user), *wrapper, "curl", "-qsg", "--noproxy", "*",
                             "-w", "\n%{http_code}", *arguments], stdout=subprocess.PIPE,
                            text=True)


def finish(curl):
    body, _, status = curl.communicate(timeout=PATIENCE_S)[0].rpartition("\n")
    return SimpleNamespace(status=int(status), text=body)


def get(dwell, user, path="/threads", host="127.0.0.1", **options):
    return finish(start_curl(user, f"http://{host}:{dwell.port}{path}", **options))


@pytest.fixture(scope="module")
def accounts(tmp_path_factory):
    return tmp_path_factory.mktemp("accounts")


@pytest.fixture(scope="module")
def default(accounts):
    with Cgroup() as scope, start_dwell(scope, accounts) as dwell:
        yield dwell


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:127.0.0.1]"])
def test_only_root_the_user_behind_sudo_and_members_get_in(default, host):
    admitted = {user for user in [0, NAMELESS, *USERS]
                if get(default, user, "/help", host).status == 200}
    assert admitted == {0, "admin", "scraper", "logreader", "sudoer", "wheeler", "primary"}


def test_a_stranger_gets_a_sentence_from_every_route_but_healthz_and_metrics(default):
    routes = set(re.findall(r"^  (/\S*)", default.get("/help").text, re.MULTILINE))
    assert {"/", "/stalls", "/healthz", "/metrics"} < routes
    for path in routes:
        reply = get(default, "eve", path)
        if path in ("/healthz", "/metrics"):
            assert reply.status == 200
        else:
            assert reply.status == 403 and "`sudo usermod -aG dwell eve`" in reply.text, path
    assert f"{NAMELESS} has no account" in get(default, NAMELESS).text


@pytest.mark.parametrize("user, status", [("eve", 403), ("scraper", 405)])
def test_an_upload_is_answered_after_the_look_at_the_groups(default, user, status):
    curl = start_curl(user, "--data", "a" * 100, f"http://127.0.0.1:{default.port}/threads")
    assert finish(curl).status == status


def test_root_of_a_user_namespace_is_still_its_user(default):
    assert get(default, "eve", wrapper=("unshare", "--map-root-user")).status == 403


def test_joining_and_leaving_the_group_need_no_restart(default, accounts):
    (accounts / "group").write_text("")
    assert "`sudo groupadd -r dwell && sudo usermod" in get(default, "newcomer").text
    (accounts / "group").write_text("dwell:x:62000:newcomer\n")
    assert get(default, "newcomer").status == 200
    (accounts / "group").write_text(GROUP)
    wait_until(lambda: get(default, "newcomer").status == 403, "the user is out again")


def test_the_commands_show_the_sentence(default, public_path):
    public_path.chmod(0o755)
    program = shutil.copy(DWELL, public_path)
    for command in "query", "top", "stalls", "threads":
        result = subprocess.run([*as_user("eve"), program, command, "--url",
                                 f"127.0.0.1:{default.port}"], capture_output=True, text=True)
        assert result.returncode == 1 and "usermod -aG dwell eve" in result.stderr, result.stderr


def test_a_strangers_metrics_change_too_rarely_to_time_keystrokes(default):
    start_s = time.monotonic()
    pages = finish(start_curl("eve", *[f"http://127.0.0.1:{default.port}/metrics"] * 50)).text
    values = re.findall(r'^dwell_cpu_seconds_total\{part="daemon"\} (\S+)', pages, re.MULTILINE)
    assert len(values) == 50 and len(set(values)) <= 1 + time.monotonic() - start_s


@pytest.mark.parametrize("flags, host, status", [
    (("--listen", "[::1]:0"), "[::1]", 403),
    (("--listen", "[::ffff:127.0.0.1]:0"), "127.0.0.1", 403),
    (("--no-auth",), "127.0.0.1", 200)])
def test_every_loopback_address_is_guarded_unless_no_auth_is_given(scope, tmp_path, flags, host,
                                                                   status):
    with start_dwell(scope, tmp_path, *flags) as dwell:
        assert get(dwell, "eve", host=host).status == status
        assert get(dwell, "scraper", host=host).status == 200


def test_a_user_database_that_hangs_lets_nobody_in_and_delays_no_administrator(scope, tmp_path):
    os.mkfifo(tmp_path / "group")
    with start_dwell(scope, tmp_path) as dwell:
        stuck = start_curl("scraper", f"http://127.0.0.1:{dwell.port}/threads")
        wait_until(lambda: dwell.metrics()["dwell_http_connections"] > 1, "it has connected")
        assert dwell.get("/help").status == 200 and stuck.poll() is None
        assert get(dwell, "admin").status == get(dwell, "eve", "/metrics").status == 200
        reply = finish(stuck)
        assert reply.status == 503 and "cannot look up the groups" in reply.text
