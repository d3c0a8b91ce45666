"""Comparisons with a truth that is known only to lie between two bounds."""

import pytest

from .workload import Truth


def between(low: float, high: float, rel: float) -> object:
    """Equals what is within `rel` of some value from `low` to `high`."""
    low, high = low * (1 - rel), high * (1 + rel)
    return pytest.approx((low + high) / 2, abs=(high - low) / 2)


def cpu_time(truth: Truth, rel: float, clock: str = "cpu_ns") -> object:
    """A thread is running while the hypervisor has taken its CPU, but its CPU clock stands."""
    return between(truth[clock], truth[clock] + truth["stolen_ns"], rel)
