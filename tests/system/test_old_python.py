"""A CPython whose layout dwell does not know."""

import os

import pytest

from harness.python import Script, python_stack
from harness.roots import whole_share
from harness.stacks import run_together


@pytest.mark.old_python
def test_an_unknown_version_keeps_native_stacks_and_says_so(dwell, scope):
    busy = Script(scope, os.environ["DWELL_OLD_PYTHON"], "busy.py")
    profile = run_together(dwell, [busy], 1)
    assert not profile.keep(python_stack).samples
    assert whole_share(profile.under("_PyEval_EvalFrameDefault")) > 0.98
    assert any("dwell reads CPython 3.9 to 3.14" in comment for comment in profile.comments)
