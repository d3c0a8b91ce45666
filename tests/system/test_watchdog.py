"""What dwell tells a service manager, whose socket the test holds."""

import contextlib
import ctypes
import os
import socket
from pathlib import Path

from harness import PATIENCE_S

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
ANY_THREAD = 0x40000000


@contextlib.contextmanager
def frozen(tid):
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, tid, None, None) == ptrace(PTRACE_INTERRUPT, tid, None, None) == 0
    os.waitpid(tid, ANY_THREAD)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, tid, None, None)


def test_signs_of_life_stop_while_the_collector_alone_is_stuck(scope, serve, public_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(public_path / "notify"))
        manager.settimeout(PATIENCE_S)

        def hear():
            return dict(line.split("=", 1) for line in manager.recv(4096).decode().splitlines())

        def hear_of(word):
            # Twice the ten seconds after which a collector counts as stuck.
            return any(word in str(hear()) for _ in range(40))

        dwell = serve("--cgroup", scope.path, wrapper=(
            "env", f"NOTIFY_SOCKET={public_path}/notify", "WATCHDOG_USEC=2000000"))
        assert hear() == {"READY": "1", "STATUS": f"Listening on http://127.0.0.1:{dwell.port}"}
        assert hear()["WATCHDOG"] == hear()["WATCHDOG"] == "1"

        collector, = (int(task.name) for task in Path(f"/proc/{dwell.pid}/task").iterdir()
                      if "collect" in (task / "comm").read_text())
        with frozen(collector):
            assert hear_of("Stalled")
            assert "WATCHDOG" not in {*hear(), *hear()}
            assert dwell.get("/healthz").status == 503
        assert hear_of("WATCHDOG")
        dwell.process.terminate()
        assert hear_of("STOPPING")
