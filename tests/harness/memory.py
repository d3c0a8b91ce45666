"""All the memory of a cgroup's processes, their BPF objects and perf rings, each byte once."""

import re
from dataclasses import dataclass
from pathlib import Path

from .cgroup import Cgroup

BPF_MAP_TYPE_RINGBUF = "27"
MAPPING = re.compile(r"^[0-9a-f]+-[0-9a-f]+ (.*)\nSize: +(\d+) kB\n(?:.*\n)*?Pss: +(\d+) kB",
                     re.MULTILINE)


@dataclass
class Memory:
    processes: int = 0  # PSS, without the mappings of what follows
    bpf: int = 0
    perf_rings: int = 0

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
        except (FileNotFoundError, ProcessLookupError):
            continue
        for heading, size_kb, pss_kb in MAPPING.findall(smaps):
            if heading.endswith("[perf_event]"):
                memory.perf_rings += int(size_kb) * 1024
            elif not heading.endswith("bpf-map"):
                memory.processes += int(pss_kb) * 1024
    return memory
