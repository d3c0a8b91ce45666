"""Threads that wait from the start, each named for its wait. In a round, two fight for the GIL and
one wakes another."""

from __future__ import annotations

import asyncio
import concurrent.futures
import ctypes
import itertools
import os
import queue
import selectors
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import rounds

PR_SET_NAME = 15
held = threading.Lock()
held.acquire()
threads: dict[str, threading.Thread] = {}


def name_thread(name: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())
    threads[name] = threading.current_thread()


def start(wait: Callable[[], object]) -> threading.Thread:
    def run() -> None:
        name_thread(wait.__name__)
        wait()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def on_lock() -> None:
    with held:  # blocks
        pass


def on_future() -> None:
    concurrent.futures.Future().result()


def on_full_queue() -> None:
    full: queue.Queue[int] = queue.Queue(1)
    full.put(1)
    full.put(2)


def on_child() -> None:
    subprocess.run(["sleep", "3600"], capture_output=True)


def on_queue() -> None:
    queue.Queue().get()


def on_selector() -> None:
    selector = selectors.DefaultSelector()
    selector.register(os.pipe()[0], selectors.EVENT_READ)
    selector.select()


def on_asyncio() -> None:
    asyncio.new_event_loop().run_forever()


def run_round(seconds: float) -> None:
    deadline, is_over = time.process_time() + seconds, False
    jobs: queue.Queue[bool] = queue.Queue()

    def rival() -> None:
        while not is_over:
            pass

    def consumer() -> None:
        while jobs.get():
            pass

    def producer() -> None:
        nonlocal is_over
        for count in itertools.count():
            time.sleep(0.05)
            jobs.put(True)
            # On one CPU the consumer would otherwise find the GIL just given up.
            busy_until = time.thread_time() + 0.01
            while time.thread_time() < busy_until:
                pass
            if count >= 5 and time.process_time() > deadline:
                break
        is_over = True
        jobs.put(False)

    for thread in list(map(start, (rival, rival, consumer, producer))):
        thread.join()


def note_stacks() -> bool:
    """Returns whether they are as they were the last time."""
    frames, before = sys._current_frames(), dict(rounds.stacks)
    for name, thread in list(threads.items()):
        rounds.stacks[name] = rounds.stack_of(frames[thread.ident or 0])
    return before == rounds.stacks and len(before) == len(WAITS) + 1


WAITS = on_lock, on_future, on_full_queue, on_child, on_queue, on_selector, on_asyncio
for function in WAITS:
    start(function)
pool = concurrent.futures.ThreadPoolExecutor(1)
pool.submit(name_thread, "on_pool").result()
while not note_stacks():
    time.sleep(0.2)
rounds.serve(run_round)
