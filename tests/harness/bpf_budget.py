"""What a loaded BPF program takes of the verifier's limits, from the instructions that it left.

Frames and stack are counted by the rules of Linux 6.1 and 6.12: a callback is a call, and each
function's stack is rounded up to 32 bytes.
"""

import ctypes
import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .cgroup import Cgroup

MAX_FRAMES, MAX_STACK_BYTES, MAX_INSTRUCTIONS = 8, 512, 1_000_000
PROGRAM_ARRAY = "3"  # BPF_MAP_TYPE_PROG_ARRAY

PROTOTYPE = re.compile(r"^\w.*?(\w+)\(.*\):$")
INSTRUCTION = re.compile(r"^ *(\d+): \(\w\w\) (.*)")
CALL = re.compile(r"call pc([+-]\d+)|subprog\[([+-]\d+)\]")
STACK_ACCESS = re.compile(r"\(r10 -(\d+)\)")
STACK_ADDRESS = re.compile(r"(r\d) = r10$")
# The verifier writes bpf_loop() out in place, once it has checked the stack, and adds to that.
INLINED_LOOP, INLINED_LOOP_BYTES = "r1 > 0x800000 goto", 24


@dataclass
class Function:
    name: str
    stack_bytes: int = 0
    has_inlined_loop: bool = False
    callees: set[int] = field(default_factory=set)  # by their first instructions


@dataclass
class Usage:
    name: str
    instructions: int
    deepest: list[str]  # the chain of calls with most frames
    stack_bytes: int
    largest: list[str]  # the one with most stack

    def __str__(self) -> str:
        return (f"{self.name:20} {len(self.deepest)} frames {self.stack_bytes:4} bytes "
                f"{self.instructions:9,} instructions")


def parse_functions(listing: str) -> dict[int, Function]:
    """Takes `bpftool prog dump xlated`."""
    functions: dict[int, Function] = {}
    function, stack_registers = Function(""), set()
    starting = None
    for line in listing.splitlines():
        if prototype := PROTOTYPE.match(line):
            starting = prototype[1]
        if not (instruction := INSTRUCTION.match(line)):
            continue
        number, text = int(instruction[1]), instruction[2]
        if starting:
            function = functions[number] = Function(starting)
            starting = None
        if call := CALL.search(text):
            function.callees.add(number + 1 + int(call[1] or call[2]))
        function.has_inlined_loop |= INLINED_LOOP in text
        offsets = STACK_ACCESS.findall(text)
        if address := STACK_ADDRESS.match(text):
            stack_registers.add(address[1])
        elif (register := text.partition(" ")[0]) in stack_registers:
            stack_registers.remove(register)
            offsets += re.findall(r"\+= -(\d+)$", text)
        function.stack_bytes = max([function.stack_bytes, *map(int, offsets)])
    for function in functions.values():
        function.stack_bytes -= INLINED_LOOP_BYTES * function.has_inlined_loop
    return functions


def list_chains(functions: dict[int, Function], start: int = 0) -> Iterator[list[Function]]:
    yield [functions[start]]
    for callee in functions[start].callees:
        for chain in list_chains(functions, callee):
            yield [functions[start], *chain]


def chain_bytes(chain: list[Function]) -> int:
    return sum((max(function.stack_bytes, 1) + 31) // 32 * 32 for function in chain)


def measure(listing: str, instructions: int) -> Usage:
    chains = list(list_chains(parse_functions(listing)))
    deepest, largest = max(chains, key=len), max(chains, key=chain_bytes)
    return Usage(deepest[0].name, instructions, [function.name for function in deepest],
                 chain_bytes(largest),
                 [f"{function.name}:{function.stack_bytes}" for function in largest])


def bpftool(*arguments: object) -> str:
    return subprocess.check_output(["/usr/sbin/bpftool", *map(str, arguments)], text=True)


def list_loaded(cgroup: Cgroup) -> set[int]:
    """The programs that the processes of a cgroup hold, also through arrays of programs."""
    descriptors = cgroup.descriptors()
    held = {int(info["prog_id"]) for info in descriptors if "verified_insns" in info}
    arrays = {info["map_id"] for info in descriptors if info.get("map_type") == PROGRAM_ARRAY}
    entries = [entry for array in arrays
               for entry in json.loads(bpftool("--json", "map", "dump", "id", array))]
    return held | {int.from_bytes(bytes(int(byte, 16) for byte in entry["value"]), "little")
                   for entry in entries if isinstance(entry.get("value"), list)}


def count_instructions(program_id: int) -> int:
    """Returns how many the verifier has gone through, which only a descriptor tells."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_prog_get_fd_by_id(program_id)
    info = Path(f"/proc/self/fdinfo/{descriptor}").read_text()
    os.close(descriptor)
    return int(re.findall(r"verified_insns:\s*(\d+)", info)[0])


def measure_loaded(cgroup: Cgroup) -> list[Usage]:
    return [measure(bpftool("prog", "dump", "xlated", "id", program_id),
                    count_instructions(program_id))
            for program_id in list_loaded(cgroup)]
