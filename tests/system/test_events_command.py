"""`dwell events` lists what tracefs and readelf do."""

import os
import re
import subprocess

from harness import CHECKOUT, DWELL, PATIENCE_S
from harness.terminal import run_dwell

PYTHON = "/usr/bin/python3"
TRACEFS = "/sys/kernel/tracing"


def run_with_tracefs(*command, is_mounted=True):
    """The command has mounts of its own, since not every machine mounts tracefs."""
    mount = f"mount -t tracefs none {TRACEFS}" if is_mounted else ":"
    script = f'umount -a -l -t tracefs,debugfs; {mount} && PATH=/usr/bin exec "$@"'
    return subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", *command],
                          capture_output=True, text=True, timeout=PATIENCE_S)


def events(*arguments):
    result = run_with_tracefs(DWELL, "events", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def test_tracepoints_are_the_kernels():
    listed = events()
    known = run_with_tracefs("cat", f"{TRACEFS}/available_events").stdout.split()
    assert listed[0] == "page-faults"
    assert listed[1:] == sorted(listed[1:])
    assert ([name for name in listed if name.startswith(("sched:", "syscalls:"))]
            == sorted(name for name in known if name.startswith(("sched:", "syscalls:"))))
    assert "sched:sched_process_fork" in listed


def test_a_glob_matches_the_whole_or_what_follows_a_colon():
    assert events("sched:*_process_fork") == ["sched:sched_process_fork"]
    assert events("sys_*_fsync") == ["syscalls:sys_enter_fsync", "syscalls:sys_exit_fsync"]
    assert events(PYTHON, "gc__start") == [f"usdt:{PYTHON}:python:gc__start"]


def test_markers_are_readelfs_in_the_form_of_an_event():
    notes = subprocess.run(["readelf", "-n", PYTHON], capture_output=True, text=True, check=True)
    markers = sorted(set(re.findall(r"Provider: (\w+)\s+Name: (\w+)", notes.stdout)))
    assert len(markers) >= 8
    for name in PYTHON, "python3", f"/proc/{os.getpid()}/root{PYTHON}":
        assert events(name) == [f"usdt:{name}:{provider}:{marker}" for provider, marker in markers]


def test_an_empty_list_says_so():
    for arguments, remark in ((["/usr/bin/true"], "has no USDT markers"),
                              (["nothing*"], "no event matches")):
        result = run_with_tracefs(DWELL, "events", *arguments)
        assert (result.returncode, result.stdout) == (0, "")
        assert remark in result.stderr


def test_failures_name_their_cause():
    for arguments, status, cause in ((["./absent"], 1, 'no file "./absent"'),
                                     ([CHECKOUT / ".ci/run"], 1, "is a script"),
                                     ([PYTHON, "a", "b"], 2, "at most")):
        result = run_dwell("events", *arguments)
        assert (result.returncode, result.stdout) == (status, "")
        assert cause in result.stderr and result.stderr.count("\n") == 1


def test_without_tracefs_it_mounts_its_own_or_says_how():
    assert "sched:sched_switch" in run_with_tracefs(DWELL, "events", is_mounted=False).stdout
    result = run_with_tracefs("setpriv", "--bounding-set=-sys_admin", DWELL, "events",
                              is_mounted=False)
    assert (result.returncode, result.stdout) == (1, "page-faults\n")
    assert "mount -t tracefs" in result.stderr
