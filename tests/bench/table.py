"""Figures with their spread, and the Markdown table that shows them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Row:
    measure: str
    figure: str
    target: str = ""
    is_met: bool | None = None


def spread(values: Sequence[float], unit: str, digits: int = 0) -> str:
    """The median, then the least and the greatest."""
    figures = statistics.median(values), min(values), max(values)
    median, low, high = (f"{figure:,.{digits}f}" for figure in figures)
    return f"{median}{unit} ({low} to {high})"


def whole_stacks_row(what: str, shares: Sequence[float]) -> Row:
    return Row(f"Whole stacks, {what}", spread([100 * share for share in shares], "%", 2),
               "at least 99%", statistics.median(shares) >= 0.99)


def print_heading() -> None:
    print("| Measure | Median (range) | Target | Met |\n|---|---|---|---|", flush=True)


def print_row(row: Row) -> None:
    verdict = {None: "", True: "yes", False: "**no**"}[row.is_met]
    print(f"| {row.measure} | {row.figure} | {row.target} | {verdict} |", flush=True)
