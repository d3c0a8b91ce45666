"""All the memory of a cgroup's processes, their BPF objects and perf rings, each byte once."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from .cgroup import Cgroup
from .daemon import Daemon

BPF_MAP_TYPE_RINGBUF = "27"
BPF_MAP_TYPE_TASK_STORAGE = "29"
MAPPING = re.compile(r"^[0-9a-f]+-[0-9a-f]+ (.*)\nSize: +(\d+) kB\n(?:.*\n)*?Pss: +(\d+) kB",
                     re.MULTILINE)


@dataclass
class Memory:
    processes: int = 0  # PSS, without the mappings of what follows
    bpf: int = 0
    perf_rings: int = 0
    # Parts of `processes`.
    workers: int = 0
    heaps: dict[int, int] = field(default_factory=dict)  # by PID

    @property
    def total(self) -> int:
        return self.processes + self.bpf + self.perf_rings


def bpf_bytes(descriptors: list[dict[str, str]]) -> int:
    sizes = {}
    for info in descriptors:
        if "memlock" in info:
            # Before Linux 6.4 a ring buffer's memlock leaves out its pages.
            is_ring = info.get("map_type") == BPF_MAP_TYPE_RINGBUF
            sizes[info.get("map_id"), info.get("prog_id")] = max(
                int(info["memlock"]), int(info["max_entries"]) if is_ring else 0)
    return sum(sizes.values())


def measure_memory(cgroup: Cgroup) -> Memory:
    memory = Memory(bpf=bpf_bytes(cgroup.descriptors()))
    for pid in cgroup.pids():
        try:
            smaps = Path(f"/proc/{pid}/smaps").read_text()
            is_worker = Path(f"/proc/{pid}/comm").read_text() == "dwell-object\n"
        except (FileNotFoundError, ProcessLookupError):
            continue
        memory.heaps[pid] = 1024 * sum(map(int, re.findall(r"\nAnonymous: +(\d+)", smaps)))
        for heading, size_kb, pss_kb in MAPPING.findall(smaps):
            if heading.endswith("[perf_event]"):
                memory.perf_rings += int(size_kb) * 1024
            elif not heading.endswith("bpf-map"):
                memory.processes += int(pss_kb) * 1024
                memory.workers += int(pss_kb) * 1024 * is_worker
    return memory


def private_bytes(dwell: Daemon) -> int:
    """Both heaps, and the maps. The rest moves with other processes: the share of libraries
    in the PSS, and the storage that every thread of the machine has."""
    statuses = "".join(Path(f"/proc/{pid}/status").read_text()
                       for pid in (dwell.pid, dwell.server_pid))
    return 1024 * sum(map(int, re.findall(r"RssAnon:\s*(\d+)", statuses))) + bpf_bytes(
        [info for info in dwell.cgroup.descriptors()
         if info.get("map_type") != BPF_MAP_TYPE_TASK_STORAGE])


class PeakMemory:
    """Measures a daemon until the block ends. What it takes and frees between two readings is
    in the kernel's high-water mark. A helper that lives only between them is missed."""

    INTERVAL_S = 0.25

    def __init__(self, dwell: Daemon) -> None:
        self.peak = Memory()
        self._dwell = dwell
        self._pids = dwell.pid, dwell.server_pid
        self._is_over = threading.Event()
        self._pool = ThreadPoolExecutor(1)

    def _take_peak_heap(self, pid: int) -> int:
        status = Path(f"/proc/{pid}/status").read_text()
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        high_kb, now_kb, heap_kb = map(int, re.findall(r"^(?:VmHWM|VmRSS|RssAnon):\s*(\d+)",
                                                       status, re.MULTILINE))
        return (high_kb - now_kb + heap_kb) * 1024

    def _read(self) -> None:
        now = measure_memory(self._dwell.cgroup)
        # The workers of this moment need not have been there at the heap's peak.
        # Nor need the two heaps have peaked together.
        rise = max(self._take_peak_heap(pid) - now.heaps[pid] for pid in self._pids)
        between = replace(now, processes=now.processes - now.workers + rise)
        self.peak = max(self.peak, now, between, key=lambda each: each.total)

    def _watch(self) -> None:
        while not self._is_over.wait(self.INTERVAL_S):
            self._read()
        self._read()

    def __enter__(self) -> "PeakMemory":
        for pid in self._pids:
            self._take_peak_heap(pid)
        self._watching = self._pool.submit(self._watch)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._pool.shutdown()
        self._watching.result()
