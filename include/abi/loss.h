/* Why weight has no stack. These stand in the place of a stack's hash, whose top bit is set. */
#pragma once

enum loss {
	LOSS_NO_MEMORY,     /* only the daemon finds this */
	LOSS_BEHIND,        /* the ring or a map was full */
	LOSS_HOOK_SKIPPED,  /* the kernel did not run the resume hook */
	LOSS_CLOCK_STOPPED, /* a CPU was being plugged in or unplugged */
	LOSS_SHORT_RUNS,    /* see ticks.h */
	LOSS_NO_WAKEUP,     /* of a waker's stack */
	LOSS_PROBES_BUSY,   /* all scratch memory was claimed */
	LOSS_COUNT
};
