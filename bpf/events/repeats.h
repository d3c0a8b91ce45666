/* Waits that a thread repeats, on a CPU where one stack a second for each thread is over the
 * budget.
 *
 * A wait is a repeat if it is in the same system call, with the same first argument, program
 * counter and stack pointer, as the thread's latest wait that a sweep has credited. The time of
 * repeats is summed exactly in the thread, and the daemon puts it under the stack of that wait. */
#pragma once

#include "events/facts.h"

/* Never 0. The thread is off the CPU, or has not yet returned from its wait. */
static __always_inline __u64 repeats_hash_place(const struct thread *thread,
						struct task_struct *task)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct system_call call = registers_get_call(regs);
	/* A frozen thread has the registers of the wait that it was in, and often its state. */
	__u64 state = thread->off_state & ~(TASK_FROZEN | WOKEN_BY_JOINED_THREAD);
	__u64 hash = hash_mix(task->self_exec_id << 32 | state, facts_of_stop(thread, task));

	hash = hash_mix(hash, call.number);
	hash = hash_mix(hash, call.arguments[0]);
	hash = hash_mix(hash, regs->sp);
	return hash_mix(hash, registers_get_pc(regs)) | 1;
}

/* A kernel thread has no registers to tell its places apart. */
static __always_inline bool repeats_include(const struct thread *thread, struct task_struct *task)
{
	return !thread->was_preempted && !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) &&
	       thread->swept_place == repeats_hash_place(thread, task);
}

static __always_inline void repeats_add(struct thread *thread, enum thread_state state,
					__u64 part_ns)
{
	if (!part_ns)
		return;
	__sync_fetch_and_add(&thread->repeats.ns[state], part_ns);
	__sync_fetch_and_add(&thread->repeats.count[state], COUNT_ONE);
}

/* Takes off what the daemon has been told. The thread may be adding more meanwhile. */
static __always_inline void repeats_subtract(struct thread *thread, const struct weights *told)
{
	for (int state = STATE_RUNNABLE; state < STATE_COUNT; state++) {
		__sync_fetch_and_add(&thread->repeats.ns[state], -told->ns[state]);
		__sync_fetch_and_add(&thread->repeats.count[state], -told->count[state]);
	}
}
