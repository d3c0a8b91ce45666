/* The walk up the current thread's Python frames. */
#pragma once

#include "capture.h"

static __always_inline bool capture_add_user_frame(struct capture *capture, __u64 frame)
{
	struct stack *stack = &capture->record.stack;
	__u64 index = opaque(stack_frame_count(&stack->shape));

	if (index >= MAX_FRAMES)
		return false;
	stack->frames[index] = frame;
	stack->shape.user_count++;
	return true;
}

/* In python.bpf.c: adds them to the stack of a capture whose native walk has yet to take a step.
 * @process_at is where the pool has its struct python_process, or 0 for a process that the daemon
 * has not published yet. */
int python_walk_thread(__u32 source, __u32 process_at);
