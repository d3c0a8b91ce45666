/* What a wait on a futex is for, by the arguments that C libraries and Rust give it. */
#pragma once

#include "common/registers.h"

enum {
	FUTEX_WAIT = 0,
	FUTEX_LOCK_PI = 6,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_LOCK_PI2 = 13,
	FUTEX_COMMAND_MASK = 127,
	FUTEX_PRIVATE_FLAG = 128,

	/* What glibc, Go and Rust keep in a mutex that has waiters. */
	MUTEX_CONTENDED = 2,
	MAX_TID = 1 << 22,

	/* A C library's record of a thread lies at the thread pointer: above it on x86-64, and
	 * below it on arm64. */
	GLIBC_THREAD_BYTES = 4096,
	GLIBC_THREAD_ALIGNMENT = UNWIND_ARM64 ? 16 : 64,
	MUSL_THREAD_BYTES = 200,
	MUSL_WAIT_FRAMES_BYTES = 1024,
	/* The states in which musl has a thread that is being joined. */
	MUSL_EXITING = 1,
	MUSL_JOINABLE = 2,
};

/* musl's mutexes and glibc's robust ones hold this and a thread's ID. */
#define FUTEX_WAITERS 0x80000000U
/* The word of Rust's RwLock: two bits for who waits, and the number of readers or all ones. */
#define RUST_WRITERS_WAITING 0x80000000U
#define RUST_READERS_WAITING 0x40000000U
#define RUST_WRITE_LOCKED 0x3fffffffU

struct futex_call {
	__u64 address, stack_pointer;
	__u32 operation, value;
	bool has_timeout;
};

static __always_inline struct futex_call futex_call_from(const struct system_call *call)
{
	return (struct futex_call){ call->arguments[0], call->stack_pointer, call->arguments[1],
				    call->arguments[2], call->arguments[3] != 0 };
}

static __always_inline bool thread_record_holds(struct task_struct *task, __u64 size_bytes,
						__u64 address)
{
	__u64 start = task_probe_thread_pointer(task) - (UNWIND_ARM64 ? size_bytes : 0);

	return address - start < size_bytes;
}

/* The kernel clears this word, and wakes its waiters, when the thread ends. */
static __always_inline __u64 task_exit_word(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, clear_child_tid);
}

/* glibc has that word in each thread's record. musl has one for the whole process. */
static __always_inline bool task_uses_musl(struct task_struct *task)
{
	__u64 word = task_exit_word(task);

	return word && !thread_record_holds(task, GLIBC_THREAD_BYTES, word);
}

static __always_inline bool futex_is_rust_lock(const struct futex_call *futex)
{
	const __u32 both_waiting = RUST_WRITERS_WAITING | RUST_READERS_WAITING;

	if (futex->operation != (FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG) || futex->has_timeout)
		return false;
	return futex->value == MUTEX_CONTENDED ||
	       futex->value == (RUST_READERS_WAITING | RUST_WRITE_LOCKED) ||
	       futex->value - both_waiting < MAX_TID;
}

/* Returns WAIT_ON_MUTEX, perhaps with WAIT_ON_RUST_MUTEX, or 0. */
static __always_inline __u32 futex_mutex_facts(struct task_struct *task,
					       const struct futex_call *futex)
{
	__u32 command = futex->operation & FUTEX_COMMAND_MASK;

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return WAIT_ON_MUTEX;
	if (futex_is_rust_lock(futex))
		return WAIT_ON_MUTEX | WAIT_ON_RUST_MUTEX;
	if (command != FUTEX_WAIT)
		return 0;
	if (futex->value > FUTEX_WAITERS && futex->value - FUTEX_WAITERS < MAX_TID)
		return WAIT_ON_MUTEX;
	/* In musl it is the condition variables and pthread_join that wait on 2. */
	return futex->value == MUTEX_CONTENDED && !task_uses_musl(task) ? WAIT_ON_MUTEX : 0;
}

/* As is that of musl's condition variables, in the frame of the function that waits. */
static __always_inline bool futex_is_on_stack(const struct futex_call *futex)
{
	return futex->address - futex->stack_pointer < MUSL_WAIT_FRAMES_BYTES;
}

/* A quick test that every pthread_join passes, and few other waits. */
static __always_inline bool futex_may_be_join(struct task_struct *task,
					      const struct futex_call *futex)
{
	__u32 command = futex->operation & FUTEX_COMMAND_MASK;

	if (task_uses_musl(task))
		return command == FUTEX_WAIT &&
		       (futex->value == MUSL_EXITING || futex->value == MUSL_JOINABLE) &&
		       !futex_is_on_stack(futex);

	/* glibc waits on the thread's ID, and from 2.43 on its state. The kernel's wake-up is not a
	 * private one. */
	return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
	       !(futex->operation & FUTEX_PRIVATE_FLAG) && futex->value && futex->value < MAX_TID;
}

/* A weaker test than the next, which needs no other thread: glibc aligns all records alike. */
static __always_inline bool futex_lies_like_join(__u64 address, struct task_struct *task,
						 bool is_musl)
{
	return is_musl || (address - task_exit_word(task)) % GLIBC_THREAD_ALIGNMENT == 0;
}

/* Whether @address is where the joiners of @thread wait. */
static __always_inline bool futex_joins(__u64 address, struct task_struct *thread, bool is_musl)
{
	if (is_musl)
		return thread_record_holds(thread, MUSL_THREAD_BYTES, address);
	return address == task_exit_word(thread);
}
