import contextlib
import os
import platform

import pytest

from harness import IN_GUEST
from harness.cgroup import Cgroup
from harness.daemon import Daemon

# Proportions need many samples. An emulated CPU takes milliseconds to walk a stack, so it gets
# fewer of them, and a larger budget for the stacks of waits.
SAMPLING = ("--frequency", 99, "--offcpu-budget", "10%") if IN_GUEST else ("--frequency", 997)


def pytest_configure(config):
    # The scheduler shares the CPUs among sessions first (sched(7), "autogroup"), so a test with
    # twenty busy processes does not starve those beside it.
    if hasattr(config, "workerinput"):
        os.setsid()


def pytest_collection_modifyitems(config, items):
    runs_here = {"guest_only": IN_GUEST, "arm64": IN_GUEST and platform.machine() == "aarch64"}
    elsewhere = [item for item in items
                 if not all(runs_here.get(marker.name, True) for marker in item.iter_markers())]
    config.hook.pytest_deselected(items=elsewhere)
    items[:] = [item for item in items if item not in elsewhere]


@pytest.fixture
def scope():
    """The cgroup that the test profiles."""
    with Cgroup() as cgroup:
        yield cgroup


@pytest.fixture
def outside():
    """A cgroup for what the test runs beside that."""
    with Cgroup() as cgroup:
        yield cgroup


@pytest.fixture
def serve():
    """Starts a daemon with the given flags, for tests that must prepare something first."""
    with contextlib.ExitStack() as daemons:
        yield lambda *flags, **options: daemons.enter_context(Daemon(*SAMPLING, *flags, **options))


@pytest.fixture
def dwell(scope, serve):
    return serve("--cgroup", scope.path)
