/* What the kernel can tell about a wait, beside its stack. User space draws the conclusions. */
#pragma once

#include <linux/types.h>

enum wait_flag {
	WAIT_PREEMPTED = 1 << 0, /* it was runnable throughout */
	WAIT_THROTTLED = 1 << 1, /* for most of its runnable part */

	/* The task's state. Only the first can change during a wait: the freezer of cgroup v1
	 * freezes a sleeping task without waking it. */
	WAIT_STOPPED = 1 << 2,
	WAIT_UNINTERRUPTIBLE = 1 << 3,
	WAIT_NO_LOAD = 1 << 4, /* the kernel itself calls it idle */
	WAIT_IO = 1 << 5,
	WAIT_MEMORY = 1 << 6,
	WAIT_KERNEL_LOCK = 1 << 7, /* of a kind that the task's state shows */
	WAIT_IN_VFORK = 1 << 8,
	WAIT_IN_FAULT = 1 << 9, /* it has entered the kernel, but not by a system call */
	WAIT_OF_KTHREAD = 1 << 10,

	/* What the system call's first argument is, if it is taken for a descriptor. */
	WAIT_ON_PIPE = 1 << 11,
	WAIT_ON_SOCKET = 1 << 12,
	WAIT_ON_DISK = 1 << 13,
	WAIT_ON_TERMINAL = 1 << 14,
	WAIT_ON_TIMER = 1 << 15,  /* a timerfd */
	WAIT_ON_EVENTS = 1 << 16, /* an eventfd, a signalfd, inotify or fanotify */

	/* What its other arguments say. */
	WAIT_ON_NOTHING = 1 << 17,   /* poll or select without descriptors */
	WAIT_ON_FILE_LOCK = 1 << 18, /* fcntl */
	/* A futex, in the way of a contended mutex. A counter that is at 2 can look the same. */
	WAIT_ON_MUTEX = 1 << 19,
	WAIT_ON_RUST_MUTEX = 1 << 20, /* of those, in the way of Rust's */
	WAIT_ON_THREAD = 1 << 21,     /* the futex by which a thread announces its end */
};

enum {
	WAIT_ENTRY_BITS = 19,
	WAIT_SYSCALL_BITS = 13,
};

struct wait_facts {
	/* The function by which the thread entered the scheduler's code, as an offset in that code
	 * plus one; 0 if it is not known. */
	__u32 scheduler_entry : WAIT_ENTRY_BITS;
	/* Its number plus one; 0 outside a system call. */
	__u32 syscall : WAIT_SYSCALL_BITS;
	__u32 flags;
};
