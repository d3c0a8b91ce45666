/* The stack that ends a wait. It is taken in whatever context makes the sleeper runnable. */
#pragma once

#include "walk/dispatch.h"

struct runtime_array dwell_on_waking SEC(".maps");

enum {
	/* An interrupt's entry lies within so many frames of its wake-up, or user space finds it.
	 */
	WAKER_SEARCHED_FRAMES = 64,
	SMALLEST_KERNEL_STACK_BYTES = 16 << 10,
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

/* Needs no symbols, and says no when in doubt. An interrupt that lands in the kernel runs on a
 * stack of its own, and one that lands in user code is in no system call. */
static __always_inline bool waker_is_surely_task(void *context, struct task_struct *task)
{
	__u64 stack_start = (__u64)BPF_CORE_READ(task, stack), here = 0;
	struct system_call call;

	/* The tracepoint's arguments lie on the stack in use. This makes a number of the pointer.
	 */
	bpf_probe_read_kernel(&here, sizeof(here), &context);
	if (!task->pid || here - stack_start >= SMALLEST_KERNEL_STACK_BYTES)
		return false;
	return task->flags & (PF_KTHREAD | PF_EXITING | PF_IO_WORKER) ||
	       system_call_read(task, &call);
}

/* Returns whether the wake-up is the task's own doing. Where the kernel hides its symbols, it
 * leaves one kernel frame, or none for a task that @is_outside the scope. */
static __always_inline bool waker_cut(void *context, struct task_struct *task, bool is_outside,
				      struct stack *stack)
{
	if (!landmarks.are_hidden)
		return !waker_cut_at_interrupt(stack);

	bool is_task = waker_is_surely_task(context, task);

	if (is_task && is_outside)
		stack->shape.kernel_count = 0;
	else if (stack->shape.kernel_count)
		stack->shape.kernel_count = 1;
	return is_task;
}

/* Tells the daemon who is ending the wait of @sleeper. Returns whether the walk was left to it. */
static __always_inline bool waker_trace(void *context, struct thread *sleeper)
{
	struct trace *trace = trace_begin(context, true, SOURCE_WAKER);
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *waker = thread_find(task);
	bool is_outside = !waker || !waker->is_in_scope;

	if (!trace)
		return false;
	trace->snapshot.note = (struct wait_note){ .role = NOTE_WAKER,
						   .tid = sleeper->tid,
						   .wait_id = sleeper->off_ns };
	if (waker_cut(context, task, is_outside, &trace->record.stack) && !is_outside) {
		thread_fill_key(waker, task, &trace->snapshot.key);
		walk_user_stack(context, &dwell_on_waking, trace, SOURCE_WAKER);
	} else {
		trace->snapshot.key = (struct sample_key){ 0 };
		trace->record.stack.shape.end = WALK_KERNEL_ONLY;
	}

	bool is_snapshot = count_trace(SOURCE_WAKER);

	sleeper->is_waker_dropped = trace->snapshot.note.is_dropped;
	return is_snapshot;
}
