/* What the kernel can tell about a wait, beside its stack. The host draws the conclusions. */
#pragma once

#include <linux/types.h>

enum wait_flag {
	WAIT_PREEMPTED = 1 << 0, /* it was runnable throughout */
	WAIT_THROTTLED = 1 << 1, /* for most of its runnable part */

	/* The task's state. */
	WAIT_STOPPED = 1 << 2,
	WAIT_UNINTERRUPTIBLE = 1 << 3,
	WAIT_NO_LOAD = 1 << 4, /* the kernel itself calls it idle */
	WAIT_IO = 1 << 5,
	WAIT_MEMORY = 1 << 6,

	/* What the system call's first argument is, if it is taken for a descriptor. */
	WAIT_ON_PIPE = 1 << 7,
	WAIT_ON_SOCKET = 1 << 8,
	WAIT_ON_DISK = 1 << 9,

	/* What its other arguments say. */
	WAIT_ON_NOTHING = 1 << 10, /* poll or select without descriptors */
	WAIT_ON_MUTEX = 1 << 11,   /* a futex, in the way of a contended mutex */
	WAIT_ON_THREAD = 1 << 12,  /* a futex, in the way of glibc's pthread_join */
};

struct wait_facts {
	/* The function by which the thread entered the scheduler's code, as an offset in that code
	 * plus one; 0 if it is not known. */
	__u32 scheduler_entry;
	__u16 syscall; /* its number plus one; 0 outside a system call */
	__u16 flags;
};
