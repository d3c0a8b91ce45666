"""What each profiler adds to one context switch."""

from collections.abc import Iterator
from statistics import median

from harness.cgroup import Cgroup
from harness.roots import whole_share
from harness.workload import Workload

from .peers import OFFCPUTIME
from .rounds import ALONE, DWELL, TOOLS, Plan, compare
from .table import Row, spread, whole_stacks_row


def run(plan: Plan) -> Iterator[Row]:
    with Cgroup() as cgroup:
        workload = Workload(cgroup, "ping_pong")
        tids = workload.threads()

        def measure_switch_ns() -> float:
            truth = workload.run(plan.round_s)
            return truth["wall_ns"] / truth["switches"]

        results = compare(plan, workload.pid, measure_switch_ns)

    yield Row("One switch of a pipe ping-pong, alone", spread(results.figures[ALONE], " ns"))
    added = {tool: [under - alone for under, alone in results.paired(tool)] for tool in TOOLS}
    for tool in TOOLS:
        yield Row(f"Added to a switch by {tool}", spread(added[tool], " ns"))
    ours, theirs = median(added[DWELL]), median(added[OFFCPUTIME])
    yield Row(f"dwell's added cost as a share of {OFFCPUTIME}'s", f"{ours / theirs:.1%}",
              "at most 12.5%", theirs > 0 and ours <= theirs / 8)

    errors = [100 * max(abs(each.where(tid=tid).weight / each.duration_ns - 1) for tid in tids)
              for each in results.profiles]
    yield Row("Error in a thread's wall time, in those rounds", spread(errors, "%", 1),
              "at most 5%", median(errors) <= 5)
    yield whole_stacks_row("in those rounds", list(map(whole_share, results.profiles)))
