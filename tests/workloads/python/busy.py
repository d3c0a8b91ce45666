"""An ordinary program's mix of interpreted code, the standard library and C. With `units`, it does
that much work and prints how long it took; else it works until it is killed."""

from __future__ import annotations

import difflib
import itertools
import json
import sys
import time
from fractions import Fraction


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


def main(units: int | None = None) -> None:
    print("ready", flush=True)
    start_ns = time.monotonic_ns()
    for _ in itertools.islice(itertools.count(), units):
        work(25)
    print(f"elapsed_ns={time.monotonic_ns() - start_ns}")


main(*map(int, sys.argv[1:]))
