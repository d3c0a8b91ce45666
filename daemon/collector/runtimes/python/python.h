/* CPython. Unlike generated code, its frames mean the same in every process and come with their
 * names, so it keeps nothing for each process. include/runtimes/python/python_walk.h describes
 * them.
 */
#pragma once

#include "collector/process/space.h"
#include "collector/runtimes/runtime.h"
#include "runtimes/python/python_walk.h"

/* Stands for a wait for the global interpreter lock. */
#define PYTHON_GIL_NAME "[GIL]"

extern const struct runtime python_runtime;

/* Looks for an interpreter of a known version among the files of @space that walks have met. */
bool python_find_process(const struct space *space, const struct process *process,
			 struct python_process *python);
