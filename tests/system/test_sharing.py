"""Clients that would take the whole server for themselves."""

import contextlib
import os
import resource
import socket
from urllib.parse import quote

import pytest

from harness import PATIENCE_S
from harness.apart import NOBODY
from harness.daemon import Request
from harness.waiting import wait_until
from harness.workload import Workload

# Nearly as many steps on each name as a pattern may take.
SLOW_FOCUS = quote(r"^(?:|){17}(?!)")


def test_slow_queries_delay_no_other_and_end_with_their_clients(dwell, scope):
    Workload(scope, "deadlock")
    Workload(scope, "three_paths").run(0.1)
    dwell.cut()
    slow = [Request(dwell.port, f"/profile?last=5m&type=wall&focus={SLOW_FOCUS}")
            for _ in range(20)]
    wait_until(lambda: dwell.metrics()["dwell_render_seconds_total"] > 0.1, "they have begun")
    assert dwell.recall("last=5m&type=wall&focus=main").samples
    assert sum(request.is_answered() for request in slow) < 10

    for request in slow:
        request.hang_up()
    wait_until(lambda: dwell.metrics()["dwell_http_waiting_requests"] == 0, "the work has ended")
    assert dwell.metrics()["dwell_http_abandoned_requests_total"] >= 10


@pytest.fixture
def many_descriptors():
    """The usual soft limit is no more than dwell's limit on connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def connect_as_nobody(port):
    os.seteuid(NOBODY)
    try:
        client = socket.socket()
    finally:
        os.seteuid(0)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", port))
    return client


@pytest.mark.parametrize("sent", [b"", b"GET /prof", b"GET /metrics HTTP/1.1\r\n\r\n" * 20],
                         ids=["idle", "trickling", "never_reading"])
def test_a_flood_of_connections_displaces_no_other_user(dwell, many_descriptors, sent):
    with contextlib.ExitStack() as clients:
        earlier = clients.enter_context(
            socket.create_connection(("127.0.0.1", dwell.port), PATIENCE_S))
        for _ in range(1200):
            clients.enter_context(connect_as_nobody(dwell.port)).send(sent)

        assert [dwell.get(path).status for path in ("/healthz", "/threads")] == [200, 200]
        assert dwell.metrics()["dwell_http_connections"] <= 1024
        earlier.send(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert earlier.recv(100).startswith(b"HTTP/1.1 200")
