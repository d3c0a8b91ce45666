"""A profile that Go's runtime wrote, as dwell and pprof read it."""

import csv
import subprocess

from harness import DWELL

GO = "/usr/bin/go"


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_each_function_of_merged_go_profiles_weighs_what_pprof_says(tmp_path):
    source, profile = tmp_path / "sums.go", tmp_path / "compiler.pb.gz"
    source.write_text("package sums\n" + "".join(
        f"func F{i}(x []int) (s int) {{ for _, v := range x {{ s += v * {i} }}; return }}\n"
        for i in range(1500)))
    output_of(GO, "tool", "compile", "-p", "sums", "-o", tmp_path / "sums.o",
              "-cpuprofile", profile, source)

    top = output_of(GO, "tool", "pprof", "-top", "-nodefraction=0", "-unit=ns", profile, profile)
    rows = [line.removesuffix(" (inline)").removesuffix(" (partial-inline)").split(None, 5)
            for line in top.split("cum%\n")[1].splitlines()]
    expected = {row[5]: [int(row[at].removesuffix("ns")) for at in (0, 3)] for row in rows}
    report = output_of(DWELL, "report", "--format", "csv", profile, profile)

    assert len(expected) > 5
    assert {row["function"]: [int(row["self_ns"]), int(row["total_ns"])]
            for row in csv.DictReader(report.splitlines())} == expected
