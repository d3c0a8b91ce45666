/* Where a probe sees each call of a function once. Runs in the worker. */
#pragma once

#include "worker/unwind/function_index.h"

/* Returns the place for the probe of the function at @address, or 0. The stack there is as on
 * entry. It follows any instructions that cannot take a probe, and Go's check of the stack: the
 * runtime starts a function again after it has grown the stack or preempted it. */
uint64_t entry_find(const struct function_index *index, uint64_t address);

/* Whether the function at @address jumps to @target, or with @counts_calls also calls it. */
bool entry_is_target(const struct function_index *index, uint64_t address, uint64_t target,
		     bool counts_calls);
