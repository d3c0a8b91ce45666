/* For the targets that parse what JIT compilers write. */
#pragma once

#include "collector/runtimes/jit/code_index.h"
#include "fuzz.h"

/* What each runtime calls a function, and then NULL. */
extern const char *const sample_code_names[];

/* Reads all of @input as the worker does, with each runtime's names, into an index. */
void check_code_file(const struct code_format *format, struct cursor input);
/* Adds @entries to an index, which must then agree with a search through them all. */
void check_code_index(const struct code_entry *entries, size_t count);
