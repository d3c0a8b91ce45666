"""Two threads in a deadlock, a pool's worker with nothing to do, and a thread whose wait a round
ends."""

from __future__ import annotations

import concurrent.futures
import threading

import rounds

left, right, gate = threading.Lock(), threading.Lock(), threading.Lock()
both_hold = threading.Barrier(2)


def left_then_right() -> None:
    with left:
        both_hold.wait()
        right.acquire()


def right_then_left() -> None:
    with right:
        both_hold.wait()
        left.acquire()


def wait_at_gate() -> None:
    gate.acquire()


def open_gate(_: float) -> None:
    gate.release()
    waiter.join()


gate.acquire()
pool = concurrent.futures.ThreadPoolExecutor(1)
pool.submit(int).result()
for job in left_then_right, right_then_left, wait_at_gate:
    waiter = threading.Thread(target=job, daemon=True)
    waiter.start()
rounds.serve(open_gate)
