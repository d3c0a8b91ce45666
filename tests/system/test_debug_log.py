"""--log-level debug tells why a process has no stacks or names."""

import re
import subprocess

from harness import DWELL, PATIENCE_S
from harness.workload import workload_path


def record(tmp_path, *words):
    return subprocess.run([DWELL, "record", "--frequency=999", "-o", tmp_path / "out.txt", *words],
                          input="0.3\n", capture_output=True, text=True, check=True,
                          timeout=PATIENCE_S).stderr


def test_it_names_a_stripped_file_and_the_place_where_a_walk_ends(tmp_path):
    stripped = tmp_path / "stripped"
    subprocess.run(["strip", "-o", stripped, workload_path("deep")], check=True)
    log = record(tmp_path, "--log-level=debug", "--", stripped, "2000")
    assert re.search(rf"debug: {stripped}: no symbol covers \d+ of", log), log
    assert len(re.findall(r"debug: process \d+ \(stripped\): a stack is truncated at "
                          r"stripped\+0x\w+: it has more frames", log)) == 1, log


def test_by_default_it_is_silent(tmp_path):
    assert "debug" not in re.findall(
        r"dwell: (\w+):", record(tmp_path, "--", workload_path("deep"), "2000"))
