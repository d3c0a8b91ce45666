"""A join, a contended lock and any other wait on a futex are told apart, although each of them
may wait on the value 2."""

import subprocess

import pytest

from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.stacks import await_tables
from harness.waiting import wait_until
from harness.waits import stalls, threads
from harness.workload import Workload, workload_path

# The reason, and idleness under a rule that calls idle all that it may.
JOIN, CONTENDED, UNCONTENDED = ("child", "true"), ("lock", "false"), ("lock", "true")

POSIX = {
    **dict.fromkeys(("join", "timed-join"), JOIN),
    **dict.fromkeys(("mutex", "robust-mutex", "own-mutex", "rwlock"), CONTENDED),
    **dict.fromkeys(("condition", "shared-cond", "semaphore", "barrier", "counter",
                     "bitset-counter", "shared-two", "shared-counter"), UNCONTENDED),
}
# Without names, a writer is like a condition variable, and one of those that is at 2 like a mutex.
STRIPPED_RUST = {"join": JOIN, "mutex": CONTENDED, "rwlock-reader": CONTENDED,
                 "channel": UNCONTENDED, "parked": UNCONTENDED}
EXPECTED = {
    "glibc": {**POSIX, "join-by-state": JOIN},
    "crowded": POSIX,
    "musl": POSIX,
    "rust": {**STRIPPED_RUST, "rwlock-writer": CONTENDED, "condition": UNCONTENDED,
             "barrier": UNCONTENDED},
    "stripped-rust": STRIPPED_RUST,
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    directory = tmp_path_factory.mktemp("futexes")
    rules, stripped = directory / "idle.rules", directory / "stripped"
    rules.write_text("idle syscall=futex\n")
    subprocess.run(["strip", "-o", stripped, workload_path("locks_rust")], check=True)
    commands = {"glibc": ["futexes"], "crowded": ["futexes", 300], "musl": ["futexes-musl"],
                "rust": ["locks_rust"], "stripped-rust": [stripped]}
    with Cgroup() as scope, Daemon("--cgroup", scope.path, "--idle-rules", rules) as dwell:
        workloads = {name: Workload(scope, *command) for name, command in commands.items()}

        def list_waits(route):
            return {name: route(dwell, f"pid={workload.pid}")
                    for name, workload in workloads.items()}

        def settle():
            for workload in workloads.values():
                wait_until(workload.is_asleep, "all threads wait")
            await_tables(dwell)

        settle()
        lasting = list_waits(threads)
        for workload in workloads.values():
            workload.run(0)
        settle()
        yield {"lasting": lasting, "ended": list_waits(longest_ended_stalls)}


def longest_ended_stalls(dwell, query):
    ended = stalls(dwell, f"{query}&ongoing=false&state=blocked&min=1ms&limit=1000")
    return {stall["labels"]["tid"]: stall
            for stall in sorted(ended, key=lambda stall: stall["duration_ns"])}.values()


@pytest.mark.parametrize("phase", ["lasting", "ended"])
@pytest.mark.parametrize("program", EXPECTED)
def test_each_use_of_a_futex_is_known_for_what_it_is(seen, phase, program):
    labels = [wait["labels"] for wait in seen[phase][program]]
    assert EXPECTED[program] == {each["thread"]: (each["reason"], each["idle"])
                                 for each in labels if each["thread"] in EXPECTED[program]}
