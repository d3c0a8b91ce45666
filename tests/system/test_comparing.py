"""dwell report on two recordings of a command."""

import csv

import pytest

from harness import MS
from harness.terminal import run_dwell
from harness.workload import workload_path


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two runs of one job, and one of three times the work."""
    directory = tmp_path_factory.mktemp("runs")
    for name, cpu_ms in ("first", 300), ("again", 300), ("triple", 900):
        run_dwell("record", "--frequency", 199, "-o", directory / name, workload_path("burst"),
                  cpu_ms, check=True)
    return directory


def report(runs, arguments):
    return run_dwell("report", *arguments.split(), cwd=runs)


def work_in(runs, arguments):
    rows = csv.DictReader(report(runs, f"{arguments} --format csv").stdout.splitlines())
    return next(row for row in rows if row["function"] == "short_life")


def test_more_work_shows_as_more_and_the_same_as_noise(runs):
    for bases in "--base first", "--base first --base again":
        row = work_in(runs, f"{bases} triple")
        assert int(row["total_change_ns"]) == pytest.approx(600 * MS, rel=0.35)
        assert row["total_is_noise"] == "false"
    row = work_in(runs, "--base first again")
    assert row["total_is_noise"] == "true" or row["total_change_ns"] == "0"


@pytest.mark.parametrize("arguments, status, words", [
    ("--base first triple --fail-above 10%", 1, "the total grew by more than 10%"),
    ("--base first triple --fail-above 10% --focus short_life", 1, "--focus selects grew"),
    ("--base first triple --fail-above 10% --focus absent", 0, "nothing to compare"),
    ("--base first triple --fail-above 500%", 0, ""),
    ("--base triple first --fail-above 10%", 0, ""),
    ("--base first again --fail-above 0%", 0, ""),
    ("--base again first --fail-above 0%", 0, ""),
    ("--base first triple --fail-above 10", 2, "such as 10%"),
    ("triple --fail-above 10%", 2, "give --base"),
])
def test_fail_above_fails_on_real_growth_alone(runs, arguments, status, words):
    result = report(runs, arguments)
    assert result.returncode == status and words in result.stderr, result.stderr
    assert result.stdout.startswith("Total cpu") == (status != 2)


def test_a_flag_overrides_the_scale(runs):
    assert "is scaled by" in report(runs, "--base first triple --scaled").stdout
    row = work_in(runs, "--base first --base first first --unscaled")
    assert int(row["total_base_ns"]) == 2 * int(row["total_ns"])
