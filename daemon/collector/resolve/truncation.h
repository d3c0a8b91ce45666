/* Why a process's stacks are truncated, for the debug log. On the collector's thread. */
#pragma once

#include "collector/window/single_waits.h"

/* Takes a @sample with a stack, and the location in @profile of its outermost user frame, or 0. If
 * the walk ended early, logs why, once for each process and cause. */
void truncation_log(const struct thread_sample *sample, const struct profile *profile,
		    uint32_t location);
