#include "profile/runtime_notes.h"

const struct runtime_note other_jit_note = {
	/* The code of any other JIT compiler. */
	.runtime = "native",
	.module = "[jit]",
	.advice[ADVISE_UNNAMED] =
		"has generated code without names: have the program write a perf map (/tmp/perf-PID.map) or a jitdump.",
};
