"""An ordinary program's mix of interpreted code, the standard library and C."""

from __future__ import annotations

import difflib
import json
import time
from fractions import Fraction

import rounds


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def primes(limit: int) -> int:
    found = 0
    for number in range(2, limit):
        for divisor in range(2, int(number ** 0.5) + 1):
            if number % divisor == 0:
                break
        else:
            found += 1
    return found


def encode(rows: int) -> None:
    json.loads(json.dumps([{"id": i, "name": str(i) * 3} for i in range(rows)]))


def compare(size: int) -> None:
    difflib.SequenceMatcher(None, str(7 ** size), str(9 ** size), autojunk=False).ratio()


def harmonic(terms: int) -> Fraction:
    return sum((Fraction(1, n) for n in range(1, terms)), Fraction())


def work(depth: int) -> None:
    """As deep as a request in a web framework."""
    if depth:
        work(depth - 1)
        return
    fibonacci(23)
    primes(8000)
    encode(1500)
    compare(150)
    harmonic(300)


def run_round(seconds: float) -> str:
    start_ns, units = time.monotonic_ns(), 0
    while (elapsed_ns := time.monotonic_ns() - start_ns) < seconds * 1e9:
        work(25)
        units += 1
    return f"{units=} {elapsed_ns=}"


rounds.serve(run_round)
