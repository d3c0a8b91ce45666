"""--max-memory is a promise."""

import pytest

from harness import SECOND
from harness.crowd import Crowd
from harness.daemon import Request
from harness.memory import PeakMemory
from harness.workload import Workload

LIMIT_MB = 44
QUERIES = ("/profile?last=1h&type=wall", "/profile?last=1h&format=svg", "/threads", "/stalls",
           "/profile?last=1h&format=text&report=callers", "/api/v1/profile?type=wall")


@pytest.mark.unsanitized
def test_near_a_small_limit_dwell_sheds_detail_says_so_and_keeps_the_totals(serve, scope):
    crowd = Crowd(scope, 500)
    workload = Workload(scope, "many_stacks")
    before_ns = scope.cpu_ns()
    dwell = serve("--cgroup", scope.path, f"--max-memory={LIMIT_MB}M", "--frequency=9973")
    with PeakMemory(dwell) as memory, dwell.keeping_windows():
        crowd.meet(dwell)
        # Some 25,000 distinct stacks.
        while scope.cpu_ns() < before_ns + 3 * SECOND:
            workload.run(0.3)
        dwell.cut()
        for target in QUERIES:
            Request(dwell.port, target).body()

    assert memory.peak.total <= LIMIT_MB << 20, memory.peak
    profile = dwell.recall("last=1h")
    assert profile.weight == pytest.approx(scope.cpu_ns() - before_ns, rel=0.1)
    assert crowd.error(dwell.recall("last=1h&type=wall&comm=crowd")) < 0.001
    assert any("--max-memory" in comment for comment in profile.comments)
    assert dwell.metrics()["dwell_memory_limit_bytes"] == LIMIT_MB << 20
    print(f"The peak was {memory.peak.total / (1 << 20):.1f} MB")
