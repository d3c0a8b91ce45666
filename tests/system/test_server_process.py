"""The server is a process of its own, which may die or hang at no cost to the history."""

import contextlib
import http.client
import os
import re
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from harness import PATIENCE_S, SECOND, probes
from harness.daemon import Daemon
from harness.helpers import set_soft_limit
from harness.history import between, says, start_working
from harness.receiver import Answer, Receiver, read_otlp
from harness.waiting import wait_until
from harness.workload import Workload

RESTARTS = "dwell_server_restarts_total"


def signal_server(dwell, number):
    dwell.may_lose_server = True
    pid = dwell.server_pid
    os.kill(pid, number)
    return pid


def kill_server(dwell):
    pid = signal_server(dwell, signal.SIGKILL)
    wait_until(lambda: pid not in dwell.cgroup.pids(), "the server is gone")


@contextlib.contextmanager
def polled(dwell):
    """Has windows cut several times a second."""
    is_over = threading.Event()

    def poll():
        while not is_over.wait(0.1):
            # A request that the server had accepted ends with it.
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                assert dwell.get("/threads").status == 200

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(poll)
        try:
            yield
        finally:
            is_over.set()
        polling.result()


def start_sleepers(scope):
    """Each of their threads waits through every window, so their time measures what is there."""
    sleepers = Workload(scope, "deadlock")
    wait_until(sleepers.is_asleep, "the threads are stuck")
    return sleepers


def covered_ns(profile):
    first, last = map(datetime.fromisoformat,
                      re.match(r"Covers (\S+) to (\S+) ", profile.comments[0]).groups())
    return (last - first).total_seconds() * SECOND


def assert_each_moment_once(profile, sleepers, start_s, end_s):
    assert not says(profile, "Has a gap:") and not says(profile, "twice"), profile.comments
    assert profile.duration_ns == pytest.approx(covered_ns(profile), abs=0.003 * SECOND)
    assert profile.start_ns <= start_s * SECOND and profile.end_ns >= (end_s - 0.001) * SECOND
    # No window is shorter than 100 ms.
    assert profile.weight / len(sleepers.threads()) == pytest.approx(profile.duration_ns,
                                                                     abs=0.03 * SECOND)


def test_a_server_that_is_killed_and_stopped_under_load_loses_no_window(scope, tmp_path):
    sleepers = start_sleepers(scope)
    start_working(scope)
    waits = f"last=1h&type=offcpu&pid={sleepers.pid}"
    with Receiver() as receiver:
        flags = "--cgroup", scope.path, "--otlp-url", receiver.url
        with Daemon(*flags, data_dir=tmp_path / "data") as dwell:
            start_s = time.time()
            with polled(dwell):
                for _ in range(2):
                    seen = dwell.profile(1)
                    kill_server(dwell)
                    # It queues until the next server is there.
                    assert dwell.get("/healthz").status == 200
                    assert dwell.recall(between(seen)).weight >= seen.weight > 0
                windows = dwell.metrics()["dwell_windows_total"]
                pending = dwell.ask(1)
                time.sleep(0.3)
                signal_server(dwell, signal.SIGSTOP)
                metrics = dwell.metrics()
                pending.hang_up()
            assert metrics[RESTARTS] == 3 and metrics["dwell_windows_total"] > windows
            end_s = dwell.cut()
            assert_each_moment_once(dwell.recall(waits), sleepers, start_s, end_s)

        with Daemon(*flags, data_dir=tmp_path / "data") as dwell:
            stored = dwell.recall(f"from={start_s - 60:.3f}&to={end_s:.6f}&type=offcpu"
                                  f"&pid={sleepers.pid}")
            assert_each_moment_once(stored, sleepers, start_s, end_s)

            def pushed_spans():
                return sorted({(series.profile.start_ns, series.profile.end_ns)
                               for push in receiver.pushes for series in read_otlp(push.body)
                               if series.profile.start_ns < stored.end_ns - SECOND / 100})

            wait_until(lambda: sum(end - start for start, end in pushed_spans())
                       > stored.duration_ns - SECOND / 100, "all is pushed")
    spans = pushed_spans()
    for (_, end_ns), (start_ns, _) in zip(spans, spans[1:]):
        assert start_ns == pytest.approx(end_ns, abs=SECOND / 100), spans


def test_a_server_that_is_killed_in_a_push_repeats_only_the_unanswered_request(scope, serve):
    start_sleepers(scope)
    start_working(scope)
    with Receiver([Answer(), Answer(0)]) as receiver:
        dwell = serve("--cgroup", scope.path, "--otlp-url", receiver.url)
        dwell.profile(1)
        # The next server pushes that second at once.
        kill_server(dwell)
        wait_until(lambda: len(receiver.pushes) >= 2, "a request hangs")
        kill_server(dwell)
        taken, hung = (push.body for push in receiver.pushes[:2])
        wait_until(lambda: hung in (push.body for push in receiver.accepted()), "it is repeated")
        assert [push.body for push in receiver.pushes].count(taken) == 1


def test_windows_that_the_disk_did_not_take_outlive_the_server(scope, serve):
    sleepers = start_sleepers(scope)
    dwell = serve("--cgroup", scope.path)
    start_s = dwell.cut()
    set_soft_limit(dwell.server_pid, "fsize", 1)
    with polled(dwell):
        dwell.profile(1)
    assert dwell.metrics()["dwell_history_failing"] == 1
    kill_server(dwell)
    end_s = dwell.cut()
    assert_each_moment_once(dwell.recall(f"last=1h&type=offcpu&pid={sleepers.pid}"), sleepers,
                            start_s, end_s)


def test_a_new_server_starts_without_the_credentials_and_pushes_once_they_are_back(
        scope, serve, tmp_path):
    start_working(scope)
    token = tmp_path / "token"
    with Receiver() as receiver:
        flags = "--cgroup", scope.path, "--otlp-url", receiver.url, "--otlp-auth-file", token
        with pytest.raises(RuntimeError, match="(?s)exited with 1 .*cannot read the credentials"):
            serve(*flags)
        token.touch(0o600)
        token.write_text("secret\n")
        dwell = serve(*flags)
        dwell.profile(1)
        token.rename(tmp_path / "away")
        kill_server(dwell)
        assert dwell.get("/threads").status == 200
        earlier = len(receiver.pushes)
        (tmp_path / "away").rename(token)
        wait_until(lambda: len(receiver.pushes) > earlier, "the new server pushes")


def test_a_new_server_starts_without_the_data_directory_and_stores_once_it_is_back(scope, tmp_path):
    sleepers = start_sleepers(scope)
    with Daemon("--cgroup", scope.path, data_dir=tmp_path / "data") as dwell:
        shutil.rmtree(dwell.data_dir)
        kill_server(dwell)
        start_s = dwell.cut()
        assert dwell.profile(1, "type=offcpu").weight > 0
        dwell.data_dir.mkdir(0o700)
        end_s = dwell.cut()
    with Daemon("--cgroup", scope.path, data_dir=tmp_path / "data") as dwell:
        stored = dwell.recall(f"from={start_s:.6f}&to={end_s:.6f}&type=offcpu&pid={sleepers.pid}")
    assert_each_moment_once(stored, sleepers, start_s + 0.001, end_s)


@pytest.mark.alone
def test_a_stop_stores_the_last_window_although_the_server_hangs(scope, tmp_path):
    sleepers = start_sleepers(scope)
    with Daemon("--cgroup", scope.path, data_dir=tmp_path / "data") as dwell:
        start_s = dwell.cut()
        signal_server(dwell, signal.SIGSTOP)
        time.sleep(0.3)
        end_s = time.time()
    assert time.time() - end_s <= 2
    with Daemon("--cgroup", scope.path, data_dir=tmp_path / "data") as dwell:
        stored = dwell.recall(f"from={start_s - 60:.3f}&to={end_s:.6f}&type=offcpu"
                              f"&pid={sleepers.pid}")
    assert_each_moment_once(stored, sleepers, start_s, end_s)


def test_no_counter_goes_back_at_a_restart(dwell):
    dwell.profile(1)
    before = dwell.metrics()
    kill_server(dwell)
    dwell.cut()
    after = dwell.metrics()
    assert (before[RESTARTS], after[RESTARTS]) == (0, 1)
    assert after["dwell_profiles_rendered_total"] > before["dwell_profiles_rendered_total"] > 0
    assert not [name for name in before if "_total" in name and after[name] < before[name]]


def test_a_capture_ends_with_the_server(scope, serve, tmp_path):
    program = probes.private_copy(tmp_path)
    dwell = serve("--cgroup", scope.path, *probes.ALLOW)
    request = probes.begin(dwell, f"type=calls&function={program}:work_*")
    kill_server(dwell)
    probes.await_captures(dwell, "running", 0)
    request.hang_up()


def test_the_server_has_no_descriptor_of_bpf_or_perf(dwell):
    def kinds(pid):
        return " ".join(os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()
                        if link.exists())

    assert "bpf-map" in kinds(dwell.pid) and "perf_event" in kinds(dwell.pid)
    assert "bpf" not in kinds(dwell.server_pid) and "perf_event" not in kinds(dwell.server_pid)
    assert "history.db" in kinds(dwell.server_pid) and "history.db" not in kinds(dwell.pid)


def test_a_server_that_keeps_dying_is_started_ever_later(dwell):
    pauses_s = []
    for _ in range(3):
        start_s = time.monotonic()
        kill_server(dwell)
        assert dwell.get("/healthz").status == 200
        pauses_s.append(time.monotonic() - start_s)
    assert pauses_s[1] >= 1 and pauses_s[2] >= 2


def test_a_stopped_spawner_holds_up_nothing(dwell):
    spawner = dwell.cgroup.only_child_of(dwell.pid)
    os.kill(spawner, signal.SIGSTOP)
    dwell.cut()
    wait_until(lambda: "State:\tT" not in Path(f"/proc/{spawner}/status").read_text(),
               "the spawner goes on")
    assert dwell.metrics()[RESTARTS] == 0


def test_killing_the_collector_leaves_no_process_not_even_a_stopped_server(scope):
    with pytest.raises(RuntimeError, match="exited with -9"), \
            Daemon("--cgroup", scope.path) as dwell:
        signal_server(dwell, signal.SIGSTOP)
        os.kill(dwell.pid, signal.SIGKILL)
        dwell.process.wait(PATIENCE_S)
        wait_until(lambda: not dwell.cgroup.pids(), "all are gone")
