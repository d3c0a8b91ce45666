/* Which of a stack's kernel frames are the thread's own, and where to look each of them up. */
#pragma once

#include <stddef.h>

#include "object/kallsyms.h"
#include "stack.h"

/* Writes an address inside the instruction of each frame that is not the profiler's, leaf first,
 * and returns their number. */
size_t kernel_frames_select(const struct kallsyms *kallsyms, const __u64 *frames, size_t count,
			    bool is_wait, uint64_t addresses[MAX_KERNEL_FRAMES]);
