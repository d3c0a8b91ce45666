"""What thousands of processes leave behind in dwell."""

import contextlib
import json
import re
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import PATIENCE_S
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.memory import bpf_bytes
from harness.stacks import PROGRAMS, output_of, run_together
from harness.waiting import wait_until
from harness.workload import Workload

BPF_MAP_TYPE_HASH = "1"
BPF_MAP_TYPE_TASK_STORAGE = "29"
KB = 1024
# What the kernel adds to a thread's value in such a map, at most.
STORAGE_HEADER_BYTES = 128
STACK_BYTES = 512
STACKS_EXPIRE_S = 60
# For the allocator's half-used pages. It is less than 80 bytes for each process.
SLACK_BYTES = 768 * KB
HELPER_DESCRIPTORS = 6
# glibc keeps up to 448 freed blocks for each thread, and each pins a page. That comes to a megabyte
# by chance, however many processes there were.
NO_CACHES = ("env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0")


def churn(dwell, scope, brief_count, lasting_count):
    halves = [scope.start(PROGRAMS / "spawner", brief_count // 2, PROGRAMS / name, 0)
              for name in ("marked", "marked-static")]
    # Only a process that lasts gets its mappings into the kernel.
    with Cgroup(scope) as inner:
        run_together(dwell, [Workload(inner, "stacks/marked") for _ in range(lasting_count)],
                     0.02)
        peak = counts(dwell)
    assert [half.wait(10 * PATIENCE_S) for half in halves] == [0, 0]
    return peak


def settled_counts(dwell):
    """A process is forgotten at the cuts after its end, and its files are closed a second later."""
    readings = [None]

    def is_settled():
        dwell.glance(1.5)
        readings.append(counts(dwell))
        return readings[-1] == readings[-2] and readings[-1]["processes"] == 0

    wait_until(is_settled, "no process is left and nothing changes")
    return readings[-1]


def counts(dwell):
    """What the kernel says of the daemon, and the daemon of itself."""
    found = Counter(processes=dwell.metrics()["dwell_processes"])
    for info in dwell.cgroup.descriptors():
        if info.get("map_type") == BPF_MAP_TYPE_HASH:
            found[f"map {info['map_id']}"] = len(json.loads(
                output_of("/usr/sbin/bpftool", "--json", "map", "dump", "id", info["map_id"])))
    # Each helper has a socket and a pidfd. The helpers come and go, but are few.
    for link in Path(f"/proc/{dwell.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if not re.match(r"socket:|.*pidfd", target := str(link.readlink())):
                found[target] += 1
    return found


def thread_storage(descriptors):
    return [info for info in descriptors if info.get("map_type") == BPF_MAP_TYPE_TASK_STORAGE]


def is_storage_for_live_threads(dwell):
    threads = int(re.findall(r"/(\d+)", Path("/proc/loadavg").read_text())[0])
    storage = thread_storage(dwell.cgroup.descriptors())
    each_bytes = sum(int(info["value_size"]) + STORAGE_HEADER_BYTES for info in storage)
    return storage and bpf_bytes(storage) <= threads * each_bytes + 64 * KB


def kernel_bytes(dwell):
    """Less the storage for threads, which comes and goes with all that runs on the machine."""
    descriptors = dwell.cgroup.descriptors()
    return bpf_bytes(descriptors) - bpf_bytes(thread_storage(descriptors))


def heap_bytes(dwell):
    """Less the stacks, which are kept for 45 s after their last use."""
    stack_bytes = STACK_BYTES * dwell.metrics()["dwell_stacks"]
    status = Path(f"/proc/{dwell.pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) * KB - stack_bytes


@pytest.mark.unsanitized
def test_10000_processes_leave_memory_descriptors_and_map_entries_as_they_were(scope):
    # The history's open chapter has their labels. It lasts an eighth of the retention, or an hour.
    with Daemon("--cgroup", scope.path, "--retention", "80s", wrapper=NO_CACHES) as dwell:
        churn(dwell, scope, 500, 10)
        before, heap_before = settled_counts(dwell), heap_bytes(dwell)
        kernel_before = kernel_bytes(dwell)
        descriptors_before = len(dwell.cgroup.descriptors())

        peak = churn(dwell, scope, 10_000, 30)

        assert peak["processes"] >= 30
        assert settled_counts(dwell) == before
        assert kernel_bytes(dwell) <= kernel_before + 64 * KB
        wait_until(lambda: is_storage_for_live_threads(dwell), "ended threads have no storage")
        assert len(dwell.cgroup.descriptors()) <= descriptors_before + 3 * HELPER_DESCRIPTORS
        deadline = time.monotonic() + STACKS_EXPIRE_S + PATIENCE_S
        while (growth := heap_bytes(dwell) - heap_before) > SLACK_BYTES:
            assert time.monotonic() < deadline, f"the heap stays {growth / KB:.0f} KB larger"
            time.sleep(1)
        print(f"The heap has grown by {growth / KB:.0f} KB")
