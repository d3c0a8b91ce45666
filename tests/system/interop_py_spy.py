"""dwell and py-spy watch one program at the same time."""

import pytest

from harness.py_spy import py_spy
from harness.python import PYTHON, Script, python_stack
from harness.stacks import run_together


def test_top_functions_agree_with_py_spys(dwell, scope):
    busy = Script(scope, PYTHON, "busy.py")
    busy.run(1)
    with py_spy(busy.pid, 200) as theirs:
        profile = run_together(dwell, [busy], 8)
    named = profile.keep(python_stack)
    ours = named.weight_by(lambda sample: python_stack(sample)[-1][0].split(".")[-1])

    assert named.weight >= 0.98 * profile.weight
    assert {name for name, _ in ours.most_common(3)} == {name for name, _ in theirs.most_common(3)}
    for name, _ in ours.most_common(8) + theirs.most_common(8):
        share = ours[name] / ours.total()
        print(f"{name}: {share:.1%} and {theirs[name] / theirs.total():.1%}")
        assert theirs[name] / theirs.total() == pytest.approx(share, abs=0.05)
