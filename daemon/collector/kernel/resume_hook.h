/* Which hook this kernel offers for the moment when a thread resumes. */
#pragma once

#include <stdbool.h>

struct resume_hook {
	bool is_tracepoint;
	char symbol[64]; /* for a kprobe */
};

/* Returns 0, or -ENOENT if there is none. The answer is remembered, so only one thread may ask. */
int resume_hook_find(struct resume_hook *hook);
