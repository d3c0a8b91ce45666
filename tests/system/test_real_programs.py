"""Programs as Debian ships them: stripped, and without frame pointers."""

import os
import re
import subprocess

import pytest

from harness import MS, SECOND
from harness.programs import PROGRAMS
from harness.roots import broken, whole_share
from harness.watching import watch

pytestmark = pytest.mark.shares_daemon


def go_pprof_top(source, directory):
    environment = {"PATH": os.defpath, "HOME": str(directory)}
    return subprocess.run(["/usr/bin/go", "tool", "pprof", "-top", "-unit=ms", str(source)],
                          env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def total_ms(top):
    return float(re.search(r"of ([\d.]+)ms total", top)[1])


@pytest.mark.parametrize("name", PROGRAMS)
def test_cpu_weight_reaches_the_entry_point_and_go_reads_it(name, dwell, scope, outside,
                                                            public_path):
    program = PROGRAMS[name](scope, outside, public_path)

    def work_for_a_second():
        until_ns = scope.cpu_ns() + SECOND
        while scope.cpu_ns() < until_ns:
            program.run(1)

    profile = watch(dwell, work_for_a_second)
    body = dwell.get(f"/profile?{profile.range}").body
    assert profile.where(exe=str(program.executable.resolve())).weight > 100 * MS
    assert whole_share(profile) >= 0.99, broken(profile)

    (public_path / "cpu.pb.gz").write_bytes(body)
    top = go_pprof_top(public_path / "cpu.pb.gz", public_path)
    assert total_ms(top) == pytest.approx(profile.weight / MS, abs=1)
    hottest, _ = profile.weight_by(lambda sample: sample.names[-1]).most_common(1)[0]
    assert hottest in top


def test_go_fetches_a_profile_by_url(dwell, scope, public_path):
    scope.start("sh", "-c", "while :; do :; done")
    top = go_pprof_top(f"http://127.0.0.1:{dwell.port}/profile?seconds=1", public_path)
    assert "Type: cpu" in top
    assert total_ms(top) > 0
