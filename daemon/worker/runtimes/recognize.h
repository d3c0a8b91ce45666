/* The worker's part of a runtime: whether a file has it, and what the file tells of its layout. */
#pragma once

#include "object/runtime_build.h"
#include "worker/elf/elf_file.h"

/* Each runtime defines NAME_recognize(). It returns whether @file has the runtime, and if so fills
 * in @words. It is asked of every file, so it must say no quickly. */
#define RUNTIME_RECOGNIZE(name)                                                                    \
	bool name##_recognize(const struct elf_file *file, uint64_t words[RUNTIME_BUILD_WORDS]);
READ_RUNTIMES(RUNTIME_RECOGNIZE)
#undef RUNTIME_RECOGNIZE

/* Leaves @build, which is all zeroes, alone unless @file has a runtime. */
void recognize_runtime(const struct elf_file *file, struct runtime_build *build);
