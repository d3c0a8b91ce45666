/* A place where a thread waits, as rules see it. Its strings belong to a profile. */
#pragma once

#include "abi/wait_facts.h"
#include "base/array.h"
#include "profile/profile.h"

struct site_frame {
	const char *name;
	const char *module; /* without its directory */
	const char *runtime;
	const char *script; /* the file of an interpreter's frame, else NULL */
	bool is_kernel;
};

/* All zeroes is an empty site, which can be read into many times. */
struct site {
	struct wait_facts facts;
	const char *labels[LABEL_COUNT];
	ARRAY(struct site_frame) frames; /* root first, with those that are inlined */
	/* The calls under way in the thread's own code, above the C and C++ libraries' start of a
	 * thread and beneath their wait. Empty if the stack is not whole. */
	char depth[12];
	const char *caller; /* the innermost of those */
};

void site_read(struct site *site, const struct profile *profile, uint32_t stack,
	       const struct label_set *labels, struct wait_facts facts);
/* Returns the name of its system call: "" for none, and "?" for one that seldom waits. */
const char *site_syscall(const struct site *site);
/* Whether any system call that rules can name matches @pattern. */
bool site_knows_syscall(const char *pattern);
void site_clear(struct site *site);
