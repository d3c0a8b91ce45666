"""What each profiler takes from Redis's throughput."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.cgroup import Cgroup
from harness.programs import Redis
from harness.roots import whole_share

from .rounds import ALONE, TOOLS, Plan, compare
from .table import Row, spread, whole_stacks_row


def run(plan: Plan) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, Cgroup() as server, Cgroup() as clients:
        redis = Redis(server, clients, Path(directory))
        requests = int(redis.requests_per_second(50_000) * plan.round_s)
        results = compare(plan, redis.pid, lambda: redis.requests_per_second(requests))

    yield Row("Redis's `SET`s a second, alone", spread(results.figures[ALONE], ""))
    for tool in TOOLS:
        losses = [100 * (1 - under / alone) for under, alone in results.paired(tool)]
        yield Row(f"Redis's loss of throughput under {tool}", spread(losses, "%", 1))
    yield whole_stacks_row("of Redis's CPU time in those rounds", [
        whole_share(profile.where(state="running")) for profile in results.profiles])
