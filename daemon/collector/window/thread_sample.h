/* A thread at a stack, before either has names. */
#pragma once

#include "collector/process/processes.h"
#include "collector/window/stacks.h"
#include "profile/shedding.h"

/* It holds both pointers, and either may be NULL. Without a stack, the key has the cause. */
struct thread_sample {
	struct sample_key key;
	struct known_stack *stack;
	struct process *process;
};

void thread_sample_hold(struct thread_sample *sample);
void thread_sample_clear(struct thread_sample *sample);
/* Takes one step, SHED_TID, SHED_PID, SHED_STACKS or SHED_LABELS, on a copy that does not hold its
 * pointers yet. For the first two, returns the LABEL_BIT()s that are gone by then. */
uint32_t thread_sample_shed(struct thread_sample *sample, enum shed_step step);
