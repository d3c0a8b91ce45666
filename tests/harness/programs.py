"""Debian's own programs under load. They are stripped and have no frame pointers.

Each is ready when its constructor returns, and `run` keeps it busy for about that many seconds.
Servers go in one cgroup and their clients in another, and talk through a Unix socket.
"""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

from . import PATIENCE_S
from .cgroup import Cgroup
from .waiting import wait_until

POSTGRES_BIN = Path("/usr/lib/postgresql/15/bin")
AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")

PYTHON_LOAD = """
import json, re, sys, time
deadline = time.monotonic() + float(sys.argv[1])
while time.monotonic() < deadline:
    text = json.dumps([{"id": i, "name": str(i) * 3} for i in range(2000)])
    sorted(json.loads(text), key=lambda row: re.sub("1+", "x", row["name"]))
"""


def output_within(cgroup: Cgroup, *command: object, seconds: float = 0) -> str:
    process = cgroup.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd="/")
    output = process.communicate(timeout=seconds + 4 * PATIENCE_S)[0].decode()
    if process.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output}")
    return output


def run_for(cgroup: Cgroup, seconds: float, *command: object) -> None:
    process = cgroup.start(*command, stdout=subprocess.DEVNULL)
    time.sleep(seconds)
    if process.poll() is not None:
        raise RuntimeError(f"{command[0]} ended early, with {process.returncode}")
    process.kill()
    process.wait()


class Program:
    executable: Path

    def __init__(self, cgroup: Cgroup, clients: Cgroup, directory: Path) -> None:
        self.cgroup, self.clients, self.directory = cgroup, clients, directory
        self.prepare()

    def prepare(self) -> None:
        pass

    def make_home(self, name: str) -> Path:
        """A directory for a server that runs as nobody."""
        home = self.directory / name
        home.mkdir()
        shutil.chown(home, "nobody")
        self.directory.chmod(0o755)
        return home

    def run(self, seconds: int) -> None:
        raise NotImplementedError


class Redis(Program):
    executable = Path("/usr/bin/redis-server")

    def prepare(self) -> None:
        socket = self.directory / "redis.socket"
        self.pid = self.cgroup.start(self.executable, "--port", 0, "--unixsocket", socket,
                                     "--save", "", "--dir", self.directory,
                                     stdout=subprocess.DEVNULL).pid
        wait_until(socket.exists, "Redis listens")
        self._benchmark = ("/usr/bin/redis-benchmark", "-s", socket, "-r", 10000, "--csv")

    def run(self, seconds: int) -> None:
        run_for(self.clients, seconds, *self._benchmark, "-l", "-n", 10000,
                "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd")

    def requests_per_second(self, requests: int) -> float:
        # Left to the scheduler, the two share a CPU in some runs and not in others.
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(self.pid, {min(cpus)})
        output = output_within(self.clients, "taskset", "--cpu-list", max(cpus), *self._benchmark,
                               "-n", requests, "-t", "set")
        return float(output.splitlines()[-1].split(",")[1].strip('"'))


class Xz(Program):
    executable = Path("/usr/bin/xz")

    def prepare(self) -> None:
        self._input = self.directory / "xz.input"
        self._input.write_text(random.Random(1).randbytes(4 << 20).hex())

    def run(self, seconds: int) -> None:
        # Two threads, so that roots other than the main thread's are covered.
        run_for(self.cgroup, seconds, self.executable, "-T2", "--block-size=2M", "--stdout",
                *[self._input] * 20 * seconds)


class Python(Program):
    executable = Path("/usr/bin/python3")

    def run(self, seconds: int) -> None:
        output_within(self.cgroup, self.executable, "-c", PYTHON_LOAD, seconds, seconds=seconds)


class Postgres(Program):
    executable = POSTGRES_BIN / "postgres"

    def prepare(self) -> None:
        home = self.make_home("postgres")
        output_within(self.clients, *AS_NOBODY, POSTGRES_BIN / "initdb", "--no-sync", "--no-locale",
                      "--username=postgres", home)
        # Its shared memory goes with the IPC namespace, even when the server is killed.
        self.cgroup.start("unshare", "--ipc", *AS_NOBODY, self.executable, "-D", home, "-k", home,
                          "-h", "", "-F", "-c", "dynamic_shared_memory_type=sysv",
                          stderr=subprocess.DEVNULL, cwd="/")
        self.address = ("--host", home, "--port", 5432, "--username", "postgres")
        wait_until(lambda: not self.clients.start(POSTGRES_BIN / "pg_isready", "--quiet",
                                                  *self.address).wait(), "PostgreSQL listens")
        output_within(self.clients, POSTGRES_BIN / "pgbench", *self.address, "--initialize",
                      "postgres")

    def run(self, seconds: int) -> None:
        output_within(self.clients, POSTGRES_BIN / "pgbench", *self.address, "--client=4",
                      f"--time={seconds}", "postgres", seconds=seconds)


PROGRAMS: dict[str, type[Program]] = {
    "redis": Redis, "xz": Xz, "python3": Python, "postgresql": Postgres,
}
