/* Gathers the facts of a wait. All but the task's state are still as they were when it began. */
#pragma once

#include <asm/unistd.h>

#include "registers.h"
#include "thread.h"

enum {
	FILE_TYPE_MASK = 0170000,
	FILE_TYPE_FIFO = 0010000,
	FILE_TYPE_DIRECTORY = 0040000,
	FILE_TYPE_BLOCK = 0060000,
	FILE_TYPE_REGULAR = 0100000,
	FILE_TYPE_SOCKET = 0140000,

	FUTEX_WAIT = 0,
	FUTEX_LOCK_PI = 6,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_LOCK_PI2 = 13,
	FUTEX_COMMAND_MASK = 127,
	FUTEX_CLOCK_REALTIME = 256,
	/* What C libraries, Go and Rust keep in a mutex that has waiters. */
	MUTEX_CONTENDED = 2,
	MAX_TID = 1 << 22,

	/* The resume hook's own frames and the scheduler's. */
	MAX_SCHEDULER_FRAMES = 24,
};

static __always_inline __u16 facts_of_state(struct task_struct *task, __u32 state)
{
	return (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN) ? WAIT_STOPPED : 0) |
	       (state & TASK_UNINTERRUPTIBLE ? WAIT_UNINTERRUPTIBLE : 0) |
	       (state & (TASK_NOLOAD | TASK_PARKED) ? WAIT_NO_LOAD : 0) |
	       (task_waits_for_io(task) ? WAIT_IO : 0) |
	       (task_waits_for_memory(task) ? WAIT_MEMORY : 0);
}

static __always_inline __u16 facts_of_descriptor(struct task_struct *task, __u64 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	switch (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) {
	case FILE_TYPE_FIFO:
		return WAIT_ON_PIPE;
	case FILE_TYPE_SOCKET:
		return WAIT_ON_SOCKET;
	case FILE_TYPE_REGULAR:
	case FILE_TYPE_DIRECTORY:
	case FILE_TYPE_BLOCK:
		return WAIT_ON_DISK;
	default:
		return 0;
	}
}

static __always_inline __u16 facts_of_futex(__u32 operation, __u32 value)
{
	__u32 command = operation & FUTEX_COMMAND_MASK;

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
	    (command == FUTEX_WAIT && value == MUTEX_CONTENDED))
		return WAIT_ON_MUTEX;
	/* The kernel wakes a joiner through a shared futex that holds the other thread's ID. */
	if (operation == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) && value > MUTEX_CONTENDED &&
	    value < MAX_TID)
		return WAIT_ON_THREAD;
	return 0;
}

static __always_inline bool facts_show_mutex(struct task_struct *task)
{
	struct system_call call;

	return system_call_read(task, &call) && call.number == __NR_futex &&
	       facts_of_futex(call.arguments[1], call.arguments[2]) == WAIT_ON_MUTEX;
}

static __always_inline __u16 facts_of_arguments(struct task_struct *task,
						const struct system_call *call)
{
	switch (call->number) {
	case __NR_futex:
		return facts_of_futex(call->arguments[1], call->arguments[2]);
#ifdef __NR_select
	case __NR_select:
#endif
	case __NR_pselect6:
		return (__u32)call->arguments[0] ? 0 : WAIT_ON_NOTHING;
#ifdef __NR_poll
	case __NR_poll:
#endif
	case __NR_ppoll:
		return (__u32)call->arguments[1] ? 0 : WAIT_ON_NOTHING;
	default:
		return facts_of_descriptor(task, call->arguments[0]);
	}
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

			return kernel_span_holds(scheduler, callee) ? callee - scheduler->start + 1
								    : 0;
		}
	}
	return 0;
}

/* Fills in all but the scheduler's entry and WAIT_THROTTLED. */
static __always_inline void facts_gather(const struct thread *thread, struct task_struct *task,
					 struct wait_facts *facts)
{
	struct system_call call;

	if (thread->was_preempted) {
		facts->flags |= WAIT_PREEMPTED;
		return;
	}
	facts->flags |= facts_of_state(task, thread->off_state);
	if (!system_call_read(task, &call))
		return;
	facts->syscall = call.number + 1;
	facts->flags |= facts_of_arguments(task, &call);
}
