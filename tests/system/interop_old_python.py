"""A CPython whose layout dwell does not know."""

from harness.python import PYTHON, Script, python_stack
from harness.roots import whole_share
from harness.stacks import run_together


def test_an_unknown_version_keeps_native_stacks_and_says_so(dwell, scope):
    profile = run_together(dwell, [Script(scope, PYTHON, "busy.py")], 1)
    assert not profile.keep(python_stack).samples
    assert whole_share(profile.under("_PyEval_EvalFrameDefault")) > 0.98
    assert any("dwell reads CPython 3.9 to 3.14" in comment for comment in profile.comments)
