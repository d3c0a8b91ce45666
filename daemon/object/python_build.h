/* What an ELF file tells of the CPython interpreter in it. The search runs in the worker. */
#pragma once

#include <stdint.h>

struct elf_file;

enum {
	PYTHON_EVALUATOR_PARTS = 4,
	PYTHON_DEBUG_WORDS = 64,
};

struct python_build {
	/* The top half of PY_VERSION_HEX. It is 0 for a file without an interpreter, and 0x0308 for
	 * any before 3.9. */
	uint16_t version;
	/* The start of _Py_DebugOffsets, from 3.13 on, with UINT16_MAX for any larger number. */
	uint16_t debug_words[PYTHON_DEBUG_WORDS];
	/* File offsets of _PyEval_EvalFrameDefault, and then of what the compiler split off it. */
	struct {
		uint64_t start, size;
	} evaluator[PYTHON_EVALUATOR_PARTS];
	uint64_t runtime_distance; /* from that function to _PyRuntime, in memory */
};

/* Leaves @build, which is all zeroes, alone unless @file has an interpreter. */
void python_build_read(const struct elf_file *file, struct python_build *build);
