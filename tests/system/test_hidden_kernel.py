"""A kernel that hides the addresses of its symbols costs only its own names."""

import contextlib
import re
import subprocess
from pathlib import Path

import pytest

from harness import DWELL, IN_GUEST
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.stacks import await_tables
from harness.tolerance import cpu_time
from harness.waiting import wait_until
from harness.waits import share
from harness.watching import watch
from harness.workload import Workload

pytestmark = pytest.mark.guest

REASONS = {"mutex": "lock", "flock": "lock", "pipe": "pipe", "unix": "network", "tcp": "network",
           "poll": "poll", "epoll": "poll", "nanosleep": "sleep", "empty-select": "sleep",
           "waitpid": "child", "join": "child", "stopped": "stopped", "terminal": "other",
           "range-lock": "lock", "eventfd": "poll", "timerfd": "sleep", "vfork": "child"}
# Without names, these may be "other" too.
HARDER_REASONS = {"kernel-mutex": "lock", "userfault": "memory"}


@contextlib.contextmanager
def hidden_symbols(directory):
    """Gives the wrapper of a command that sees none. Only a guest's sysctl is the test's to set."""
    if IN_GUEST:
        setting = Path("/proc/sys/kernel/kptr_restrict")
        before = setting.read_text()
        setting.write_text("2")
        try:
            yield ()
        finally:
            setting.write_text(before)
        return
    symbols = Path("/proc/kallsyms").read_text()
    (directory / "kallsyms").write_text(re.sub(r"(?m)^\w+", "0" * 16, symbols))
    yield ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/kallsyms && exec "$@"',
           directory / "kallsyms")


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    """The daemon's scope, the daemon, and what `dwell check` has said."""
    with (hidden_symbols(tmp_path_factory.mktemp("hidden")) as wrapper, Cgroup() as scope,
          Daemon("--cgroup", scope.path, "--offcpu-budget", "10%", wrapper=wrapper) as dwell):
        yield scope, dwell, subprocess.run([*wrapper, DWELL, "check", "--config", "/dev/null"],
                                           capture_output=True, text=True)


def assert_kernel_is_one_frame_without_an_address(profile):
    for sample in profile.samples:
        assert [(frame.name, frame.address) for frame in sample.frames if frame.is_kernel] in (
            [], [("[kernel]", 0)])


def test_check_warns_and_passes(blind):
    check = blind[2]
    [line] = [line for line in check.stdout.splitlines() if "kernel symbols" in line]
    assert check.returncode == 0 and line.startswith("warning") and "have no names" in line
    assert ("kptr_restrict=2" in line) == IN_GUEST


def test_cpu_time_keeps_its_total_and_its_user_stacks(blind):
    scope, dwell, _ = blind
    with Cgroup(scope) as inner:
        workload = Workload(inner, "three_paths")
        await_tables(dwell)
        profile, truth = dwell.observe(lambda: workload.run(1))
    assert profile.weight == cpu_time(truth, rel=0.15)
    assert profile.under("main").weight >= 0.9 * profile.weight
    assert_kernel_is_one_frame_without_an_address(profile)


def test_waits_keep_their_reasons_and_the_profile_says_why_names_are_missing(blind):
    scope, dwell, _ = blind
    with Cgroup(scope) as inner:
        workload = Workload(inner, "reasons")
        await_tables(dwell)
        lasting = dwell.glance(0.5, "type=offcpu&state=blocked")
        workload.begin(600)
        ending = dwell.glance(1.5, "type=offcpu&state=blocked")
    for waits in lasting, ending:
        for thread, reason in REASONS.items():
            assert share(waits.where(thread=thread), reason=reason) >= 0.9, waits
        for thread, reason in HARDER_REASONS.items():
            own = waits.where(thread=thread)
            assert share(own, reason=reason) + share(own, reason="other") >= 0.9, own
        assert_kernel_is_one_frame_without_an_address(waits)
        [comment] = [comment for comment in waits.comments if "[kernel]" in comment]
        assert "kptr_restrict=2" in comment


def test_a_wake_up_is_never_put_on_the_thread_that_an_interrupt_landed_on(blind):
    scope, dwell, _ = blind
    with Cgroup(scope) as inner:
        workload = Workload(inner, "woken")
        writer = workload.run(0.1)["writer"]
        wait_until(lambda: dwell.glance(0.3, "type=wakers").under("feed_pipe").samples,
                   "the unwind tables are built")
        wakers = watch(dwell, lambda: workload.run(1), "type=wakers")
    assert share(wakers.where(thread="pipe-reader").under("feed_pipe"), waker_pid=writer) == 1
    assert share(wakers.where(thread="pipe-reader"), waker_pid=writer) >= 0.95
    slept = wakers.where(thread="sleeper", reason="sleep")
    assert slept.values_of("waker_pid") == {None}, slept
    assert share(slept, waker_comm="[kernel]") >= 0.8, slept
    assert_kernel_is_one_frame_without_an_address(wakers)
