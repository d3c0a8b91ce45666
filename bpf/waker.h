/* The stack that ends a wait. It is taken in whatever context makes the sleeper runnable. */
#pragma once

#include "trace.h"

enum {
	/* An interrupt's entry lies within so many frames of its wake-up, or the host finds it. */
	WAKER_SEARCHED_FRAMES = 64
};

/* Drops the frames of the thread that an interrupt landed on, which would make a new stack each
 * time. Returns whether it was an interrupt. */
__noinline int waker_cut_at_interrupt(struct stack *stack)
{
	if (!stack)
		return false;
	for (__u32 i = 0; i < WAKER_SEARCHED_FRAMES && i < opaque(stack->shape.kernel_count); i++) {
		for (int span = 0; span < CONTEXT_SPANS; span++) {
			if (kernel_span_holds(&landmarks.thread_context[span], stack->frames[i]))
				return false;
			if (kernel_span_holds(&landmarks.interrupt_context[span],
					      stack->frames[i])) {
				stack->shape.kernel_count = i + 1;
				return true;
			}
		}
	}
	return false;
}

/* Tells the daemon who is ending the wait of @sleeper. Returns whether the walk was left to it. */
static __always_inline bool waker_trace(void *context, struct thread *sleeper)
{
	struct trace *trace = trace_begin(context, true, SOURCE_WAKER);
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *waker = thread_find(task);

	if (!trace)
		return false;
	trace->snapshot.note = (struct wait_note){ .role = NOTE_WAKER,
						   .tid = sleeper->tid,
						   .wait_id = sleeper->off_ns };
	if (!waker_cut_at_interrupt(&trace->record.stack) && waker && waker->is_in_scope) {
		thread_fill_key(waker, task, &trace->snapshot.key);
		walk_user_stack(SOURCE_WAKER);
	} else {
		trace->snapshot.key = (struct sample_key){ 0 };
		trace->record.stack.shape.end = WALK_KERNEL_ONLY;
	}

	bool is_snapshot = count_trace(SOURCE_WAKER);

	sleeper->is_waker_dropped = trace->snapshot.note.is_dropped;
	return is_snapshot;
}
