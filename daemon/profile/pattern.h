/* Regular expressions on the names of functions, in Perl's syntax and at a bounded cost. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

enum {
	PATTERN_MAX_BYTES = 1024,
	PATTERN_MAX_CPU_MS = 2000, /* for all the names of one profile */
};

struct pattern;

/* Returns NULL after appending the reason, a few words, to @why. */
struct pattern *pattern_new(const char *text, struct buffer *why);
void pattern_free(struct pattern *pattern);
DEFINE_CLEANUP(pattern)

/* Returns, for each stack ID from 0, whether any function of the stack, inlined or not, has a match
 * in its name; the caller frees that. Returns NULL if the pattern costs too much, or the work
 * is interrupted. A pattern is for one thread at a time. */
bool *pattern_match_stacks(struct pattern *pattern, const struct profile *profile);
