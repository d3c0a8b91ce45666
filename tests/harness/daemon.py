"""Runs `dwell serve` and talks to it."""

import contextlib
import http.client
import json
import math
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from email.message import Message
from pathlib import Path
from typing import TypeVar

from . import DWELL, IN_GUEST, PATIENCE_S, pprof
from .cgroup import Cgroup
from .waiting import read_line, wait_until

Result = TypeVar("Result")

FINDING = re.compile(rb"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
LISTENING = re.compile(r"dwell: listening on https?://\S+:(\d+)")
# Beside other tests a daemon gets a session, and so a share of the CPUs that its workloads cannot
# take from it.
HAS_OWN_SESSION = "PYTEST_XDIST_WORKER" in os.environ


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


class Request:
    """Sent at once, so that several can wait together."""

    def __init__(self, port: int, target: str, seconds: float = 0) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, seconds + PATIENCE_S)
        self._connection.request("GET", target)
        self.sent_ns = time.time_ns()

    def hang_up(self) -> None:
        self._connection.close()

    def is_answered(self) -> bool:
        return bool(select.select([self._connection.sock], [], [], 0)[0])

    def reply(self) -> Reply:
        try:
            response = self._connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            self.hang_up()

    def body(self) -> bytes:
        reply = self.reply()
        if reply.status != 200:
            raise RuntimeError(f"dwell answered {reply.status}: {reply.text}")
        return reply.body

    def profile(self) -> pprof.Profile:
        return pprof.decode(self.body())


class Daemon:
    """It is collecting when the constructor returns. It and its helpers have their own cgroup.

    Its data directory is a new one that goes with it, unless `data_dir` names one to keep.
    """

    def __init__(self, *flags: object, wrapper: Sequence[object] = (), user: str = "root",
                 data_dir: Path | None = None, program: Path = DWELL) -> None:
        if not IN_GUEST and {"--cgroup", "--pid"}.isdisjoint(flags) and "--pid" not in wrapper:
            raise ValueError("only a guest may be profiled whole: give --cgroup or --pid")
        self.cgroup = Cgroup()
        self._scratch = Path(tempfile.mkdtemp(prefix="dwell-data-"))
        shutil.chown(self._scratch, user)
        self.data_dir = data_dir or self._scratch
        self.process = self.cgroup.start(*wrapper, program, "serve", "--listen", "127.0.0.1:0",
                                         "--config", os.devnull,
                                         "--data-dir", self.data_dir, *flags,
                                         stderr=subprocess.PIPE, start_new_session=HAS_OWN_SESSION)
        try:
            self.port = self._await_port()
        except BaseException:
            self._release()
            raise
        self.pid = self.process.pid
        if "--fork" in wrapper:
            self.pid = self.cgroup.only_child_of(self.pid)
        self._has_finding = False
        self.may_lose_server = False
        self._has_lost_server = False
        self._relay = threading.Thread(target=self._relay_log, daemon=True)
        self._relay.start()

    @property
    def server_pid(self) -> int:
        """`pid` is the collector. The server is among the children of its spawner."""
        def find() -> list[int]:
            return self.cgroup.pids_named("dwell-server")

        wait_until(lambda: len(find()) == 1, "there is one server")
        return find()[0]

    def _await_port(self) -> int:
        assert self.process.stderr
        log = ""
        while line := read_line(self.process.stderr):
            if match := LISTENING.match(line):
                return int(match[1])
            log += line
        raise RuntimeError(f"dwell exited with {self.process.wait()} as it started:\n{log}")

    def _relay_log(self) -> None:
        assert self.process.stderr
        for line in self.process.stderr:
            sys.stderr.write(line.decode(errors="replace"))
            self._has_finding |= bool(FINDING.search(line))
            self._has_lost_server |= b"warning: dwell-server" in line

    def _release(self) -> None:
        (self.cgroup.path / "cgroup.kill").write_text("1")
        if hasattr(self, "_relay"):
            self._relay.join(PATIENCE_S)
        self.cgroup.remove()
        shutil.rmtree(self._scratch)

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        """Raises if dwell crashed at any time, or does not stop cleanly now."""
        try:
            if self.process.poll() is None:
                os.kill(self.pid, signal.SIGTERM)
            if status := self.process.wait(PATIENCE_S):
                raise RuntimeError(f"dwell exited with {status}")
        finally:
            self._release()
        if self._has_finding:
            raise RuntimeError("a sanitizer has reported on dwell or one of its helpers")
        if self._has_lost_server and not self.may_lose_server:
            raise RuntimeError("dwell's server has crashed or hung")

    def get(self, target: str) -> Reply:
        return Request(self.port, target).reply()

    def ask(self, seconds: int, query: str = "") -> Request:
        return Request(self.port, f"/profile?seconds={seconds}&{query}".rstrip("&"), seconds)

    def profile(self, seconds: int, query: str = "") -> pprof.Profile:
        return self.ask(seconds, query).profile()

    def cut(self) -> float:
        """Returns the time of a cut that is made after this call, once its window is out. A
        request by itself may share a cut that came a little earlier."""
        times_s = [time.time()]

        def is_made() -> bool:
            reply = json.loads(Request(self.port, "/threads?comm=nobody").body())
            times_s.append(datetime.fromisoformat(reply["time"]).timestamp())
            return times_s[-1] > times_s[0]

        wait_until(is_made, "a new window is closed")
        return times_s[-1]

    @contextlib.contextmanager
    def keeping_windows(self, seconds: float = 0) -> Iterator[None]:
        """The history joins short windows as they age, unless a request waits for them."""
        request = self.ask(math.ceil(seconds) + 3 * PATIENCE_S, "comm=nobody")
        try:
            yield
        finally:
            request.hang_up()

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """Its BPF programs go on, and nothing reads what they write."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            wait_until(lambda: all("State:\tT" in status.read_text()
                                   for status in Path(f"/proc/{self.pid}/task").glob("*/status")),
                       "dwell has stopped")
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def observe(self, action: Callable[[], Result], seconds: float = 0,
                query: str = "") -> tuple[pprof.Profile, Result]:
        """Runs an action between two cuts, so that the profile holds all of it and little else.
        Only a long action needs to give its `seconds`."""
        with self.keeping_windows(seconds):
            start_s = self.cut()
            result = action()
            return self.recall(f"from={start_s:.6f}&to={self.cut():.6f}&{query}"), result

    def glance(self, seconds: float, query: str = "") -> pprof.Profile:
        """Like `profile`, but it holds nothing from before the call, and is never shorter."""
        return self.observe(lambda: time.sleep(seconds), seconds, query)[0]

    def recall(self, query: str) -> pprof.Profile:
        return Request(self.port, f"/profile?{query}".rstrip("&")).profile()

    def metrics(self) -> dict[str, float]:
        """Keyed by the series as printed, labels included."""
        lines = Request(self.port, "/metrics").body().decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {series: float(value) for series, value in pairs}
