"""--help, --version and wrong usage."""

import re
import subprocess

import pytest

from harness import DWELL, PATIENCE_S


def run_dwell(*arguments):
    return subprocess.run([DWELL, *map(str, arguments)], capture_output=True, text=True,
                          timeout=PATIENCE_S)


@pytest.mark.parametrize("arguments, words", [
    (["--help"], ["serve", "check"]),
    (["serve", "--help"], ["--listen", "--frequency", "--cgroup", "--pid", "--data-dir",
                           "--offcpu-budget", "--max-memory", "127.0.0.1:9747"]),
])
def test_help_lists_the_commands_and_flags(arguments, words):
    result = run_dwell(*arguments)
    assert result.returncode == 0
    assert [word for word in words if word not in result.stdout] == []


def test_version_is_one_line():
    result = run_dwell("--version")
    assert result.returncode == 0
    assert re.fullmatch(r"dwell \d+\.\d+\S*\n", result.stdout)


def test_an_unknown_command_exits_with_2():
    result = run_dwell("linger")
    assert result.returncode == 2 and "linger" in result.stderr


@pytest.mark.parametrize("flags", [
    "--colour", "--frequency", "--frequency 0", "--frequency fast", "--pid me", "--pid -1",
    "--offcpu-budget 150%", "--max-memory 1K", "--max-memory lots", "--listen nowhere",
])
def test_a_bad_flag_is_named_and_exits_with_2(scope, tmp_path, flags):
    result = run_dwell("serve", "--cgroup", scope.path, "--data-dir", tmp_path, *flags.split())
    assert result.returncode == 2
    assert flags.split()[0] in result.stderr
