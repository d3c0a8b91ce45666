"""perf's DWARF unwinding, read into the same model as dwell's profiles and judged the same way."""

import functools
import re
import struct
from pathlib import Path
from subprocess import DEVNULL, PIPE

from harness.cgroup import Cgroup
from harness.pprof import Frame, Profile, Sample

PERF = "/usr/bin/perf"
RECORD = (PERF, "record", "--quiet", "-F", 99, "--call-graph", "dwarf", "--no-buildid-cache",
          "--no-bpf-event")
HEADING = re.compile(r"\s*(.*?) +(\d+)/(\d+) *")
FRAME = re.compile(r"\s+([0-9a-f]+) (.*) \((.*)\)")
KERNEL = "[kernel.kallsyms]"
PT_LOAD = 1


def script(cgroup: Cgroup, data: Path, *flags: str) -> str:
    perf = cgroup.start(PERF, "script", "--input", data, "--fields", "comm,pid,tid,ip,sym,dso",
                        *flags, stdout=PIPE, stderr=DEVNULL)
    text = perf.communicate()[0].decode(errors="replace")
    if perf.returncode or not text:
        raise RuntimeError(f"perf script found nothing in {data}")
    return text


@functools.cache
def _is_file(path: str) -> bool:
    return Path(path).is_file()


@functools.cache
def _segments(path: str) -> list[tuple[int, int, int]]:
    with open(path, "rb") as elf:
        start, size, count = struct.unpack("<32xQ14xHH", elf.read(58))
        elf.seek(start)
        headers = [struct.unpack_from("<I4xQQ8xQ", elf.read(size)) for _ in range(count)]
    return [(offset, address, size) for kind, offset, address, size in headers if kind == PT_LOAD]


def _frame(offset: int, name: str, file: str) -> Frame:
    """perf prints offsets into files, and dwell the addresses that the files give them."""
    if file == KERNEL:
        return Frame(name, "[kernel]", offset, "", 0)
    addresses = (offset - start + address for start, address, size in _segments(file)
                 if 0 <= offset - start < size)
    return Frame(f"+{offset:#x}" if name == "[unknown]" else name, file, next(addresses, 0), "", 0)


def parse(text: str) -> Profile:
    samples = []
    for paragraph in text.split("\n\n"):
        heading, *lines = paragraph.strip("\n").split("\n")
        if not (thread := HEADING.fullmatch(heading)):
            continue
        # perf may end even a whole walk with a frame in no file, which is not held against it.
        frames = [_frame(int(match[1], 16), match[2], match[3])
                  for match in map(FRAME.fullmatch, reversed(lines))
                  if match and (match[3] == KERNEL or _is_file(match[3]))]
        samples.append(Sample(tuple(frames or [Frame("", "", 0, "", 0)]), (1,),
                              {"comm": thread[1], "pid": int(thread[2]), "tid": int(thread[3])}))
    return Profile(["samples/count"], samples, 0, 0, [])
