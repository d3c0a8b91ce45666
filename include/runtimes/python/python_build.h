/* What an ELF file tells of the CPython interpreter in it. It is the words of a runtime_build. */
#pragma once

#include <stdint.h>

enum {
	PYTHON_EVALUATOR_PARTS = 4,
	PYTHON_DEBUG_WORDS = 64,
};

struct __attribute__((may_alias)) python_build {
	/* The top half of PY_VERSION_HEX, and 0x0308 for any version before 3.9. */
	uint16_t version;
	/* The start of _Py_DebugOffsets, from 3.13 on, with UINT16_MAX for any larger number. */
	uint16_t debug_words[PYTHON_DEBUG_WORDS];
	/* File offsets of _PyEval_EvalFrameDefault, and then of what the compiler split off it. */
	struct {
		uint64_t start, size;
	} evaluator[PYTHON_EVALUATOR_PARTS];
	uint64_t runtime_distance; /* from that function to _PyRuntime, in memory */
};
