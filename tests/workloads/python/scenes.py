"""Reaches spin() in many ways, and notes how."""

from __future__ import annotations

import asyncio
import ctypes
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import rounds

scene, share_s = "", 0.0


def spin() -> int:
    rounds.stacks[scene] = rounds.stack_of(sys._getframe(1))
    deadline = time.thread_time() + share_s
    while time.thread_time() < deadline:
        count()
    return 0


def count() -> None:
    [number * number for number in range(5000)]  # counts


class Shop:
    class Till:
        def __init__(self, is_open: bool) -> None:
            if is_open:
                spin()

    def receipts(self) -> Iterator[Till]:
        # By the last one, the interpreter has specialized the call.
        for number in range(100):
            yield Shop.Till(number == 99)

    def close(self) -> None:
        def audit() -> None:
            for _ in self.receipts():
                pass

        audit()


def methods() -> None:
    Shop().close()


def callback() -> None:
    def compare(a: int, b: int) -> int:
        return spin()

    def key(_: int) -> int:
        prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
        ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4),
                                prototype(compare))
        return 0

    sorted([1], key=key)


def thread() -> None:
    worker = threading.Thread(target=methods)
    worker.start()
    worker.join()


def coroutine() -> None:
    async def inner() -> None:
        await asyncio.sleep(0)
        spin()

    async def outer() -> None:
        await inner()

    asyncio.run(outer())


def run_source(source: str, file: str) -> None:
    exec(compile(source, file, "exec"), {"spin": spin})


def alphabets() -> None:
    run_source("def café(): 数える()\ndef 数える(): 𠮷()\ndef 𠮷(): spin()\ncafé()", "/ü/字.py")


def long_function() -> None:
    lines = "".join(f"    x = [{i}, x]\n" + "\n" * (i % 7 * 50) for i in range(2000))
    run_source(f"def long(x):\n{lines}    for _ in 'a':\n        spin(\n\n)\nlong(0)", "long.py")


def recursion(depth: int = 600) -> None:
    if depth:
        recursion(depth - 1)
    else:
        spin()


def without_gil(data: bytes = bytes(range(256)) * 4096) -> None:
    deadline = time.thread_time() + share_s
    while time.thread_time() < deadline:
        zlib.compress(data)  # releases


SCENES: list[Callable[[], Any]] = [methods, callback, thread, coroutine, alphabets, long_function,
                                   recursion, without_gil]


def run_round(seconds: float) -> None:
    global scene, share_s
    for play in SCENES:
        scene, share_s = play.__name__, seconds / len(SCENES)
        play()


rounds.serve(run_round)
