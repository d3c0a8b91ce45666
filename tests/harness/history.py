"""What the tests of the stored history share."""

from collections import Counter

from . import SECOND
from .cgroup import Cgroup
from .pprof import Profile
from .workload import Workload


def between(profile: Profile) -> str:
    """The parameters that ask for the same windows again."""
    return f"from={profile.start_ns / SECOND:.3f}&to={profile.end_ns / SECOND:.3f}"


def by_stack(profile: Profile) -> Counter[tuple[str, ...]]:
    return profile.weight_by(lambda sample: tuple(sample.names))


def says(profile: Profile, words: str) -> bool:
    return any(words in comment for comment in profile.comments)


def start_working(scope: Cgroup) -> None:
    Workload(scope, "deep", 3).begin(600)
