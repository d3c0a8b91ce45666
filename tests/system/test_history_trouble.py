"""The history on a disk that is full, read-only or damaged."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import DWELL, PATIENCE_S
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.helpers import set_soft_limit
from harness.history import between, by_stack, says, start_working
from harness.pprof import Profile
from harness.receiver import Answer, Receiver, read_pyroscope
from harness.waiting import read_line, wait_until

PAGE_BYTES = 4096
CHAPTERS_PAGE = 3
COUNT_WINDOWS = """import sqlite3, sys
database = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True)
print(*database.execute("SELECT count(*) FROM windows").fetchone())"""


class SmallDisk:
    """A tmpfs in a mount namespace of its own. A daemon with `wrapper` has it at `data`, and the
    test has it at `files`."""

    def __init__(self, cgroup: Cgroup, data: Path) -> None:
        data.mkdir()
        holder = cgroup.start(
            "unshare", "--mount", "sh", "-c",
            'mount -t tmpfs -o size=2m,nr_inodes=32,mode=700 none "$0" && echo && exec sleep inf',
            data, stdout=subprocess.PIPE)
        assert holder.stdout and read_line(holder.stdout)
        self.data = data
        self.files = Path(f"/proc/{holder.pid}/root{data}")
        self.wrapper = ("nsenter", f"--mount=/proc/{holder.pid}/ns/mnt")

    def start(self, scope: Cgroup) -> Daemon:
        return Daemon("--cgroup", scope.path, "--frequency", 499, wrapper=self.wrapper,
                      data_dir=self.data)

    def remount(self, mode: str) -> None:
        subprocess.run([*self.wrapper, "mount", "-o", f"remount,{mode}", self.data], check=True)

    @contextlib.contextmanager
    def lacking(self, what: str) -> Iterator[None]:
        if what == "writes":
            self.remount("ro")
            yield
            self.remount("rw")
            return
        with pytest.raises(OSError, match="No space"):
            for number in itertools.count():
                (self.files / f"filler{number}").write_bytes(bytes(4 << 20) * (what == "blocks"))
        yield
        for filler in self.files.glob("filler*"):
            filler.unlink()


@pytest.fixture
def disk(tmp_path):
    with Cgroup() as cgroup:
        yield SmallDisk(cgroup, tmp_path / "data")


def await_stored(dwell: Daemon, disk: SmallDisk) -> None:
    def count_windows() -> int:
        return int(subprocess.check_output(
            [*disk.wrapper, sys.executable, "-c", COUNT_WINDOWS, disk.data / "history.db"]))

    closed = dwell.metrics()["dwell_windows_total"]
    wait_until(lambda: count_windows() >= closed, "the windows are written")


def assert_whole(dwell: Daemon, seen: list[Profile]) -> None:
    for live in seen:
        assert live.weight and by_stack(dwell.recall(between(live))) == by_stack(live)
    recent = dwell.recall("last=1h")
    assert recent.weight >= sum(live.weight for live in seen)
    assert not says(recent, "damaged") and not says(recent, "cannot be read")


def await_failing(dwell: Daemon, is_failing: bool) -> None:
    def is_so() -> bool:
        dwell.cut()
        return dwell.metrics()["dwell_history_failing"] == is_failing

    wait_until(is_so, "storing fails" if is_failing else "it stores again")


def zero_page(file: Path, number: int) -> bytes:
    """Returns the damaged file."""
    with file.open("r+b") as opened:
        opened.seek((number - 1) * PAGE_BYTES)
        opened.write(bytes(PAGE_BYTES))
    return file.read_bytes()


def set_aside(files: Path) -> list[bytes]:
    return [file.read_bytes() for file in files.glob("history.db.damaged-*[0-9]")]


@pytest.mark.parametrize("is_killed", [False, True], ids=["stopped", "killed"])
def test_history_reads_whole_after_a_restart_on_a_disk_that_takes_nothing(scope, disk, is_killed):
    start_working(scope)
    with (pytest.raises(RuntimeError, match="exited with -9") if is_killed
          else contextlib.nullcontext()), disk.start(scope) as dwell:
        seen = [dwell.profile(1)]
        if is_killed:
            await_stored(dwell, disk)
            os.kill(dwell.pid, signal.SIGKILL)
            dwell.process.wait()
    assert (disk.files / "history.db-wal").exists() == is_killed

    for what in "writes", "inodes", "blocks":
        (disk.files / "history.db-shm").unlink(missing_ok=True)
        with contextlib.ExitStack() as running:
            with disk.lacking(what):
                dwell = running.enter_context(disk.start(scope))
                await_failing(dwell, True)
                assert_whole(dwell, seen)
            await_failing(dwell, False)
            assert_whole(dwell, seen)
            assert dwell.metrics()["dwell_history_damaged_reads_total"] == 0
    assert not set_aside(disk.files)


def test_a_limit_on_the_size_of_files_is_a_full_disk(scope, tmp_path):
    start_working(scope)
    flags = "--cgroup", scope.path, "--frequency", 499
    with Daemon(*flags, data_dir=tmp_path / "data") as dwell:
        seen = [dwell.profile(1)]
    with Daemon(*flags, wrapper=("prlimit", "--fsize=8192:"), data_dir=tmp_path / "data") as dwell:
        await_failing(dwell, True)
        assert_whole(dwell, seen)
        set_soft_limit(dwell.server_pid, "fsize", "unlimited")
        await_failing(dwell, False)


def test_a_damaged_file_is_read_in_place_until_there_is_room_for_a_new_one(scope, disk):
    start_working(scope)
    with disk.start(scope) as dwell:
        seen = [dwell.profile(1)]
    damaged = zero_page(disk.files / "history.db", 1)
    with contextlib.ExitStack() as running:
        with disk.lacking("blocks"):
            dwell = running.enter_context(disk.start(scope))
            await_failing(dwell, True)
            assert_whole(dwell, seen)
        await_failing(dwell, False)
        aside, = disk.files.glob("history.db.damaged-*")
        wait_until(lambda: aside.stat().st_mode & 0o777 == 0o400, "it has been copied")
    assert set_aside(disk.files) == [damaged]
    aside.unlink()
    with disk.start(scope) as dwell:
        assert_whole(dwell, seen)


def test_the_query_that_finds_damage_gets_its_answer_and_storing_goes_on(scope, disk):
    start_working(scope)
    with disk.start(scope) as dwell:
        seen = [dwell.profile(1)]
    with disk.start(scope) as dwell:
        def is_found():
            zero_page(disk.files / "history.db", CHAPTERS_PAGE)
            assert_whole(dwell, seen)
            return bool(set_aside(disk.files))

        # Each window brings a sound version of that page. After the first, the past needs no cut.
        dwell.recall("last=1s")
        await_stored(dwell, disk)
        wait_until(is_found, "the file is set aside")
        seen.append(dwell.profile(1))
        assert dwell.metrics()["dwell_history_failing"] == 0
    with disk.start(scope) as dwell:
        assert_whole(dwell, seen)
    assert len(set_aside(disk.files)) == 1


def test_windows_that_are_owed_are_pushed_once_from_a_damaged_file(scope, tmp_path):
    start_working(scope)
    with Receiver(default=Answer(503)) as server:
        def start():
            return Daemon("--cgroup", scope.path, "--frequency", 499, "--pyroscope-url", server.url,
                          data_dir=tmp_path / "data")

        def pushed_ns():
            return sum(series.profile.weight for push in server.accepted()
                       for series in read_pyroscope(push.body)
                       if series.labels["__name__"] == "process_cpu")

        with start() as dwell:
            dwell.glance(0.2)
            (scope.path / "cgroup.kill").write_text("1")
            wait_until(lambda: not scope.pids(), "the work has ended")
            dwell.cut()
            owed_ns = dwell.recall("last=1h").weight
        zero_page(tmp_path / "data" / "history.db", 1)
        server.default = Answer()
        with start():
            wait_until(lambda: pushed_ns() >= owed_ns, "the old windows are pushed")
        assert pushed_ns() == owed_ns > 0


def test_a_file_that_is_no_database_is_set_aside_and_the_directory_has_one_daemon(scope, tmp_path):
    data = tmp_path / "data"
    data.mkdir(0o700)
    (data / "history.db").write_bytes(b"no database" * 1000)
    with Daemon("--cgroup", scope.path, data_dir=data) as dwell:
        await_failing(dwell, False)
        second = subprocess.run([DWELL, "serve", "--cgroup", scope.path, "--data-dir", data,
                                 "--listen", "127.0.0.1:0"],
                                capture_output=True, timeout=PATIENCE_S)
        assert second.returncode == 1 and b"another dwell is using" in second.stderr
    assert set_aside(data) == [b"no database" * 1000]
