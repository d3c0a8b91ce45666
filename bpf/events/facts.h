/* Gathers the facts of a wait, while it lasts or when it has ended. */
#pragma once

#include <asm/unistd.h>

#include "common/thread.h"
#include "events/futex.h"

enum {
	/* The resume hook's own frames and the scheduler's. */
	MAX_SCHEDULER_FRAMES = 24,

	/* What a wake-up adds to a thread's off_state, in a bit that the kernel does not use. */
	WOKEN_BY_JOINED_THREAD = 1 << 30,
};

/* In facts.bpf.c. They take kernel addresses, since a global function cannot take pointers. */

/* Returns the flags for the call's arguments. If it is restart_syscall, it first gives @call the
 * number of the call that goes on. */
int facts_of_call(__u64 task_address, struct system_call *call);
/* Whether the task is in pthread_join for the thread that is running. */
int facts_show_join_of_current(__u64 task_address, struct system_call *call);

/* The state in which the task sleeps, or slept until it was woken. */
static __always_inline __u32 facts_sleeping_state(const struct thread *thread,
						  struct task_struct *task)
{
	__u32 state = task->__state;

	return state_is_awake(state) ? thread->off_state : state;
}

/* Returns WAIT_STOPPED or 0, as things are now. */
static __always_inline __u32 facts_of_stop(const struct thread *thread, struct task_struct *task)
{
	__u32 state = facts_sleeping_state(thread, task);

	if (thread->was_preempted)
		return 0;
	if (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN))
		return WAIT_STOPPED;
	if (!task_counts_as_frozen(task))
		return 0;
	/* Of such waits only vfork's is uninterruptible, and the freezer leaves it as it is. */
	if (state & TASK_UNINTERRUPTIBLE && !(task->jobctl & JOBCTL_TRAP_FREEZE))
		return 0;
	return WAIT_STOPPED;
}

static __always_inline __u32 facts_of_state(const struct thread *thread, struct task_struct *task)
{
	__u32 state = thread->off_state, flags = facts_of_stop(thread, task);

	if (state & TASK_UNINTERRUPTIBLE)
		flags |= WAIT_UNINTERRUPTIBLE | (task_counts_as_frozen(task) ? WAIT_IN_VFORK : 0);
	if (state & (TASK_NOLOAD | TASK_PARKED))
		flags |= WAIT_NO_LOAD;
	if (state & TASK_RTLOCK_WAIT || task_waits_for_lock(task))
		flags |= WAIT_KERNEL_LOCK;
	if (task_waits_for_io(task))
		flags |= WAIT_IO;
	if (task_waits_for_memory(task))
		flags |= WAIT_MEMORY;
	if (task->flags & PF_KTHREAD)
		flags |= WAIT_OF_KTHREAD;
	return flags;
}

/* A guess that is cheap enough for every wake-up. */
static __always_inline bool facts_show_mutex(struct task_struct *task)
{
	struct system_call call;

	if (!system_call_read(task, &call) || call.number != __NR_futex)
		return false;

	struct futex_call futex = futex_call_from(&call);

	return futex_mutex_facts(task, &futex);
}

/* Keeps what will be gone when the task resumes. Call it at the wake-up of a wait that is kept. */
static __always_inline void facts_note_wakeup(struct thread *thread, struct task_struct *task)
{
	__u32 state = (thread->off_state & ~TASK_FROZEN) | (task->__state & TASK_FROZEN);
	struct system_call call;

	if (system_call_read(task, &call) &&
	    facts_show_join_of_current(kernel_address(task), &call))
		state |= WOKEN_BY_JOINED_THREAD;
	thread->off_state = state;
}

/* The kernel leaves the scheduler's functions, mutex_lock() among them, out of a sleeping thread's
 * stack. The call that led there is still in its caller's code. A resumed thread has them all, and
 * is treated alike so that both come to the same stack. */
static __always_inline __u32 facts_find_scheduler_entry(const __u64 *frames, __u32 count,
							bool is_asleep)
{
	const struct kernel_span *scheduler = &landmarks.scheduler;
	bool has_left = is_asleep;

	for (__u32 i = 0; i < MAX_SCHEDULER_FRAMES && i < opaque(count); i++) {
		if (kernel_span_holds(scheduler, frames[i])) {
			has_left = true;
		} else if (has_left) {
			__u64 callee = kernel_call_target(frames[i]);
			__u64 entry = callee - scheduler->start + 1;

			return kernel_span_holds(scheduler, callee) && !(entry >> WAIT_ENTRY_BITS)
				       ? entry
				       : 0;
		}
	}
	return 0;
}

/* Fills in all but the scheduler's entry and WAIT_THROTTLED. */
static __always_inline void facts_gather(const struct thread *thread, struct task_struct *task,
					 struct wait_facts *facts)
{
	struct system_call call = { 0 };

	if (thread->was_preempted) {
		facts->flags |= WAIT_PREEMPTED;
		return;
	}
	facts->flags |= facts_of_state(thread, task);
	if (!system_call_read(task, &call)) {
		facts->flags |= call.number < 0 ? WAIT_IN_FAULT : 0;
		return;
	}

	__u32 of_call = facts_of_call(kernel_address(task), &call);

	facts->flags |= thread->off_state & WOKEN_BY_JOINED_THREAD ? WAIT_ON_THREAD : of_call;
	facts->syscall = call.number + 1;
}
