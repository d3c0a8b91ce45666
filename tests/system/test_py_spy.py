"""dwell and py-spy watch one program at the same time."""

from collections import Counter

import pytest

from harness import SECOND
from harness.py_spy import py_spy
from harness.python import PYTHON, Script, python_stack
from harness.watching import watch


@pytest.mark.py_spy
def test_top_functions_agree_with_py_spys(dwell, scope):
    busy = Script(scope, PYTHON, "busy.py")
    busy.run(1)

    # py-spy goes by the clock, and on a busy machine sees each place of a preemption many times.
    def work():
        until_ns = scope.cpu_ns() + 6 * SECOND
        with py_spy(busy.pid, 250, "--nonblocking") as seen:
            while scope.cpu_ns() < until_ns:
                busy.run(1)
        theirs.update(seen)

    theirs = Counter()
    profile = watch(dwell, work)
    named = profile.keep(python_stack)
    ours = named.weight_by(lambda sample: python_stack(sample)[-1][0].split(".")[-1])

    assert named.weight >= 0.98 * profile.weight
    # There the program waits for the test.
    del ours["serve"], theirs["serve"]
    top = {name for name, _ in ours.most_common(8) + theirs.most_common(8)}
    shares = [{name: round(counts[name] / counts.total(), 3) for name in sorted(top)}
              for counts in (ours, theirs)]
    print(*shares, sep="\n")
    assert shares[0] == pytest.approx(shares[1], abs=0.05)
