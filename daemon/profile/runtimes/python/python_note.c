#include "profile/runtime_notes.h"

const struct runtime_note python_note = {
	.runtime = "cpython",
	.module = "[python]",
	.interpreter_function = "_PyEval_EvalFrameDefault",
	.advice[ADVISE_UNNAMED] = "has a Python frame whose name was swapped out or found no room.",
	.advice[ADVISE_NATIVE] =
		"is in Python but has native frames only: dwell reads CPython 3.9 to 3.14, and can miss the first samples of a process.",
};
