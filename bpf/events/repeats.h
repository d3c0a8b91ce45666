/* Waits that a thread repeats, on a CPU where one stack a second for each thread is over the
 * budget.
 *
 * A wait is a repeat if it is in the same system call, with the same first argument, program
 * counter and stack pointer, as the thread's latest wait that a sweep has credited. The time of
 * repeats is summed exactly in the thread, and the daemon puts it under the stack of that wait.
 *
 * Two callers with frames of one size pass for the same place. So the waits that are sampled serve
 * as a check: while some have another stack, that system call of that process has no repeats. */
#pragma once

#include "events/facts.h"

enum {
	DOUBT_SLOTS = 1024,
	/* A doubt lasts until a process has had about this many samples that did not renew it. */
	DOUBT_SAMPLES = 64,
};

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
static __always_inline bool repeats_match_place(const struct thread *thread,
						struct task_struct *task)
{
	return !thread->was_preempted && !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) &&
	       thread->swept_place == repeats_hash_place(thread, task);
}

/* Returns where it says until when the present system call of the thread's process is in doubt. */
static __always_inline __u64 *repeats_find_doubt(const struct thread *thread,
						 struct task_struct *task)
{
	static __u64 until_ns[DOUBT_SLOTS];
	struct system_call call = registers_get_call((struct pt_regs *)bpf_task_pt_regs(task));

	return &until_ns[opaque(hash_mix(thread->pid, call.number)) % DOUBT_SLOTS];
}

static __always_inline bool repeats_include(const struct thread *thread, struct task_struct *task,
					    __u64 now_ns)
{
	return repeats_match_place(thread, task) && *repeats_find_doubt(thread, task) < now_ns;
}

/* Takes the hash of the @stack of a wait that was not swept, and has just ended. */
static __always_inline void repeats_check(const struct thread *thread, struct task_struct *task,
					  __u64 stack, __u64 now_ns)
{
	if (!stack || !thread->swept_stack || stack == thread->swept_stack ||
	    !repeats_match_place(thread, task))
		return;

	__u32 thread_count = task->signal->live.counter ?: 1;
	__u64 sample_gap_ns = WAIT_LONGEST_SAMPLED_NS / thread_count;

	*repeats_find_doubt(thread, task) = now_ns + DOUBT_SAMPLES * sample_gap_ns;
}

static __always_inline void repeats_add(struct thread *thread, enum thread_state state,
					__u64 part_ns)
{
	if (!part_ns)
		return;
	__sync_fetch_and_add(&thread->repeats.ns[state], part_ns);
	__sync_fetch_and_add(&thread->repeats.count[state], COUNT_ONE);
}

/* Moves the sums to @taken. The sweep and the thread's exit may both come for them at once. */
static __always_inline void repeats_take(struct thread *thread, struct weights *taken)
{
	for (int state = STATE_RUNNABLE; state < STATE_COUNT; state++) {
		taken->ns[state] = __sync_lock_test_and_set(&thread->repeats.ns[state], 0);
		taken->count[state] = __sync_lock_test_and_set(&thread->repeats.count[state], 0);
	}
}

static __always_inline void repeats_put_back(struct thread *thread, const struct weights *taken)
{
	for (int state = STATE_RUNNABLE; state < STATE_COUNT; state++) {
		__sync_fetch_and_add(&thread->repeats.ns[state], taken->ns[state]);
		__sync_fetch_and_add(&thread->repeats.count[state], taken->count[state]);
	}
}
