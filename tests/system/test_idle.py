"""Waits for work are marked as idle, and nothing else is."""

import subprocess
import time

import pytest

from harness import CHECKOUT, DWELL, MS
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.programs import POSTGRES_BIN, Postgres, Redis
from harness.waiting import read_line, wait_until
from harness.waits import share, stalls, threads
from harness.workload import Workload, workload_path

JAVA_SERVER = CHECKOUT / "tests" / "workloads" / "runtimes" / "IdleServer.java"
NGINX_CONFIGURATION = """daemon off; worker_processes 2; pid {0}/nginx.pid;
thread_pool files threads=4;
events {{}}
http {{
    access_log off; client_body_temp_path {0}/temp; proxy_temp_path {0}/temp;
    fastcgi_temp_path {0}/temp; uwsgi_temp_path {0}/temp; scgi_temp_path {0}/temp;
    server {{ listen unix:{0}/nginx.socket; aio threads=files; }}
}}
"""


def idle_threads(dwell, pool):
    wait_until(pool.is_asleep, "all of the pool waits")
    waits = dwell.glance(0.1, "type=offcpu&state=blocked")
    assert waits.values_of("thread") == set(pool.threads().values())
    return waits.where(idle="true").values_of("thread")


def test_only_known_waits_for_work_are_idle(dwell, scope):
    assert idle_threads(dwell, Workload(scope, "pool")) == {
        "pool", "worker", "acceptor", "event-loop"}


def test_own_rules_come_first_but_cannot_hide_a_contended_mutex(serve, scope, tmp_path):
    rules = tmp_path / "idle.rules"
    rules.write_text("\ufeff# Ours\r\nbusy await_events\r\n  idle  comm=pool thread!=client \r\n")
    dwell = serve("--cgroup", scope.path, "--idle-rules", rules)
    assert idle_threads(dwell, Workload(scope, "pool")) == {"pool", "worker", "acceptor", "caller"}


def test_a_bad_rule_is_refused_with_its_line(scope, tmp_path):
    rules = tmp_path / "idle.rules"
    rules.write_text("idle main\nidle reason=lcok\n")
    refusal = subprocess.run([DWELL, "serve", "--listen", "127.0.0.1:0", "--cgroup", scope.path,
                              "--data-dir", tmp_path / "data", "--idle-rules", rules],
                             capture_output=True, text=True, timeout=30)
    assert refusal.returncode == 1
    assert f'{rules}:2: reason cannot be "lcok"' in refusal.stderr


def test_a_row_lock_in_postgresql_is_on_top_with_its_holder(serve, scope, outside, public_path):
    postgres = Postgres(scope, outside, public_path)
    dwell = serve("--cgroup", scope.path)

    def connect():
        client = outside.start(POSTGRES_BIN / "psql", *postgres.address, "--quiet", "--no-align",
                               "--tuples-only", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               bufsize=0)
        return client, int(ask(client, "SELECT pg_backend_pid();"))

    def ask(client, statements):
        client.stdin.write(f"{statements}\n".encode())
        return read_line(client.stdout)

    update = "UPDATE pgbench_branches SET bbalance = 1 RETURNING bid;"
    (holder, holder_pid), (victim, victim_pid) = connect(), connect()
    ask(holder, f"BEGIN; {update}")
    victim.stdin.write(f"{update}\n".encode())
    wait_until(lambda: threads(dwell, f"pid={victim_pid}&reason=lock"), "the second update waits")

    # The backend wakes itself after a second, to look for a deadlock; the rest must be longer.
    waits = dwell.glance(3, "type=offcpu")
    busy = waits.where(idle="false")
    assert len(waits.values_of("pid")) >= 7
    assert busy.where(pid=victim_pid, reason="lock").under("ProcSleep").weight > 0.9 * busy.weight

    ask(holder, "COMMIT; SELECT 1;")
    read_line(victim.stdout)
    dwell.cut()
    top = stalls(dwell, "idle=false")[0]
    assert top["labels"]["pid"] == victim_pid
    assert top["waker"]["labels"]["pid"] == holder_pid
    assert "ProcLockWakeup" in top["waker"]["stack"]


def is_quiet(cgroup):
    before_ns = cgroup.cpu_ns()
    time.sleep(0.5)
    return cgroup.cpu_ns() - before_ns < 10 * MS


@pytest.fixture(scope="module")
def idle_servers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("servers")
    (directory / "nginx.conf").write_text(NGINX_CONFIGURATION.format(directory))
    with Cgroup() as scope, Cgroup() as clients:
        Redis(scope, clients, directory)
        scope.start("/usr/sbin/nginx", "-e", "stderr", "-c", directory / "nginx.conf")
        started = [scope.start(*command, stdout=subprocess.PIPE) for command in (
            ["/usr/bin/java", JAVA_SERVER], [workload_path("idle_server")])]
        assert [read_line(server.stdout) for server in started] == ["ready\n"] * 2
        wait_until((directory / "nginx.socket").exists, "nginx listens")
        wait_until(lambda: is_quiet(scope), "the JVM has compiled what its start made hot")
        with Daemon("--cgroup", scope.path) as dwell:
            dwell.cut()
            yield dwell.profile(2, "type=offcpu")


@pytest.mark.parametrize("comm", ["redis-server", "nginx", "java", "idle_server"])
def test_an_idle_server_shows_next_to_nothing_as_not_idle(idle_servers, comm):
    waits = idle_servers.where(comm=comm)
    assert len(waits.values_of("tid")) >= 3
    assert share(waits, idle="false") < 0.05, waits.where(idle="false")
