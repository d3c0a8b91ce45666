/* Making a profile smaller by folding its lightest stacks into their callers. Totals stay. */
#pragma once

#include "profile/profile.h"

/* The frame of the weight that was folded past the root of its stack. */
#define PRUNE_OTHER "[other]"

struct pruning {
	int64_t moved_ns, total_ns; /* magnitudes, of both profiles */
	bool has_mixed_labels;      /* some weight has left its labels as well */
};

/* Replaces *@profile by one of at most @limit samples.
 *
 * With a @base, which may be NULL, both are folded at the same functions, so that the folding makes
 * no difference between them. The limit is then on their distinct lists of function names. */
struct pruning profile_prune(struct profile **profile, struct profile **base, size_t limit);
