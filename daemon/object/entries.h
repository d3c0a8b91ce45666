/* Where a probe sees each call of a function once. Runs in the worker. */
#pragma once

#include "object/function_index.h"

/* Returns the place for the probe of the function at @address. Go's runtime starts a function again
 * after it has grown the stack or preempted it, so there the place follows the check for that. */
uint64_t entry_find(const struct function_index *index, uint64_t address);

/* Whether the function at @address jumps to @target, or with @counts_calls also calls it. */
bool entry_is_target(const struct function_index *index, uint64_t address, uint64_t target,
		     bool counts_calls);
