"""The past: by range, across restarts and kills, on a bad disk, and under polling."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import IS_SANITIZED, PATIENCE_S, SECOND
from harness.daemon import Daemon
from harness.history import between, by_stack, says, start_working
from harness.waiting import wait_until
from harness.workload import Workload, workload_path


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir(0o700)
    return tmp_path / "data"


def stored_windows(data):
    with closing(sqlite3.connect(f"file:{data}/history.db?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM windows").fetchone()[0]


def test_phases_are_told_apart_after_a_restart_and_without_the_program(scope, data, tmp_path):
    program = shutil.copy(workload_path("phases"), tmp_path)
    with Daemon("--cgroup", scope.path, "--frequency", 499, data_dir=data) as dwell:
        workload = Workload(scope, program)
        phases = [dwell.observe(lambda: workload.run(0.3)) for _ in range(2)]
        # Nobody asks for this round, so it is in the open window at the stop.
        unasked = workload.run(0.2)
    os.kill(workload.pid, signal.SIGKILL)
    os.unlink(program)

    with Daemon("--cgroup", scope.path, data_dir=data) as dwell:
        for live, truth in phases:
            past = dwell.recall(between(live))
            assert by_stack(past) == by_stack(live)
            assert past.weight_by(
                lambda sample: "parse" if sample.calls("parse") else "compress"
            ).most_common(1)[0][0] == max("parse", "compress", key=truth.get)
        rest = dwell.recall(f"from={phases[1][0].end_ns / SECOND:.3f}")
        assert rest.weight > (unasked["parse"] + unasked["compress"]) / 2
        assert says(dwell.recall("last=1h"), "Has a gap: no history from")
        assert says(dwell.recall("from=@1000&to=@2000"), "Covers nothing")
        oldest_s = dwell.metrics()["dwell_history_oldest_timestamp_seconds"]
        assert -0.001 < phases[0][0].start_ns / SECOND - oldest_s < PATIENCE_S


def test_a_killed_daemon_loses_no_closed_window(scope, data):
    start_working(scope)
    seen = []
    for _ in range(3):
        stored = stored_windows(data) if seen else 0
        with pytest.raises(RuntimeError, match="exited with -9"), \
                Daemon("--cgroup", scope.path, "--frequency", 499, data_dir=data) as dwell:
            seen.append(dwell.profile(1))
            closed = dwell.metrics()["dwell_windows_total"]
            wait_until(lambda: stored_windows(data) >= stored + closed, "they are written")
            time.sleep(random.random() / 4)
            os.kill(dwell.pid, signal.SIGKILL)
            dwell.process.wait()
    with Daemon("--cgroup", scope.path, data_dir=data) as dwell:
        for live in seen:
            assert live.weight and by_stack(dwell.recall(between(live))) == by_stack(live)


def test_a_full_disk_stops_nothing_and_loses_nothing_once_there_is_room(scope, data):
    start_working(scope)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,mode=700", "none", data], check=True)
    try:
        with Daemon("--cgroup", scope.path, "--frequency", 499, data_dir=data) as dwell:
            seen = [dwell.profile(1)]
            with pytest.raises(OSError):
                (data / "filler").write_bytes(bytes(2 << 20))
            wait_until(lambda: says(dwell.profile(1), "cannot be written to disk"), "it says so")
            assert dwell.metrics()["dwell_history_failing"] == 1
            seen.append(dwell.profile(1))
            assert by_stack(dwell.recall(between(seen[1]))) == by_stack(seen[1])
            (data / "filler").unlink()
            wait_until(lambda: not says(dwell.profile(1), "cannot be written"), "it writes again")
        with Daemon("--cgroup", scope.path, data_dir=data) as dwell:
            for live in seen:
                past = dwell.recall(between(live))
                assert past.weight >= live.weight > 0
    finally:
        subprocess.run(["umount", data], check=True)


@pytest.mark.alone
def test_fifty_pollers_beside_20000_threads_multiply_neither_sweeps_nor_disk(scope, data):
    Workload(scope, "crowd", 20000)
    # A sanitizer's shadow memory counts towards the limit, and dwell would shed the threads' IDs.
    flags = ["--cgroup", scope.path, *(["--max-memory", "2G"] if IS_SANITIZED else [])]

    def stored_bytes():
        return (data / "history.db").stat().st_size

    def poll(_):
        replies = 0
        while time.monotonic() < deadline:
            assert dwell.get("/profile?last=1m").status == 200
            replies += 1
        return replies

    # A chapter's first window pays for the names of all threads, so each run has just one chapter.
    with Daemon(*flags, data_dir=data) as dwell:
        assert len(dwell.profile(1, "type=offcpu&labels=tid").values_of("tid")) > 19000
    quiet_bytes = stored_bytes()
    (data / "history.db").unlink()

    with Daemon(*flags, data_dir=data) as dwell, ThreadPoolExecutor(50) as pool:
        began = time.monotonic()
        deadline = began + 4
        assert min(pool.map(poll, range(50))) >= 1
        # Until the first window is in, requests share cuts only as live ones do.
        assert dwell.metrics()["dwell_windows_total"] <= time.monotonic() - began + 3
    assert stored_bytes() < 1.5 * quiet_bytes
