"""One workload alone, under dwell and under each peer, in alternating rounds."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from harness.daemon import Daemon
from harness.pprof import Profile

from .peers import PEERS

ALONE, DWELL = "alone", "dwell"
TOOLS = [DWELL, *PEERS]


@dataclass
class Plan:
    rounds: int
    round_s: int
    busy_s: int


@dataclass
class Results:
    figures: dict[str, list[float]]
    profiles: list[Profile]  # dwell's, of type wall, each from the round that it was timed in

    def paired(self, tool: str) -> list[tuple[float, float]]:
        """A tool's figure in each round, and the workload's alone in the same round."""
        return list(zip(self.figures[tool], self.figures[ALONE]))


def compare(plan: Plan, pid: int, measure: Callable[[], float]) -> Results:
    results = Results(defaultdict(list), [])
    order = [ALONE, *TOOLS]
    measure()
    for _ in range(plan.rounds):
        for tool in order:
            if tool == ALONE:
                figure = measure()
            elif tool == DWELL:
                with Daemon("--pid", pid) as dwell:
                    profile, figure = dwell.observe(measure, 1.5 * plan.round_s, "type=wall")
                results.profiles.append(profile)
            else:
                with PEERS[tool](pid):
                    figure = measure()
            results.figures[tool].append(figure)
        # Each takes every place in turn, so that drift favours none.
        order.append(order.pop(0))
    return results
