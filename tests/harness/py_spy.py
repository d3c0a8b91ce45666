"""py-spy, from conda-forge, attached to one process."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from . import PATIENCE_S
from .cgroup import Cgroup
from .waiting import read_line


@contextlib.contextmanager
def py_spy(pid: int, rate_hz: int, *flags: str) -> Iterator[Counter[str]]:
    """Afterwards the counter holds the samples of each innermost function."""
    functions: Counter[str] = Counter()
    with Cgroup() as cgroup, tempfile.TemporaryDirectory() as directory:
        output = Path(directory) / "stacks"
        spy = cgroup.start(os.environ["DWELL_PY_SPY"], "record", "--pid", pid, "--rate", rate_hz,
                           "--format", "raw", "--output", output, *flags, stdout=subprocess.PIPE,
                           bufsize=0)
        assert spy.stdout
        if "Sampling" not in read_line(spy.stdout):
            raise RuntimeError("py-spy did not attach")
        yield functions
        spy.send_signal(signal.SIGINT)
        spy.communicate(timeout=PATIENCE_S)
        for name, count in re.findall(r"([^;\n]+) \([^;\n]*\) (\d+)$", output.read_text(), re.M):
            functions[name] += int(count)
    if not functions:
        raise RuntimeError("py-spy recorded nothing")
