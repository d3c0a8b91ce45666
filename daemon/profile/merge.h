/* Adding one profile to another. Filtering is merging into an empty profile. */
#pragma once

#include "profile/selection.h"

enum {
	/* A sample is light if it weighs less than this fraction of all those in its state. */
	MERGE_LIGHT_DIVISOR = 1000
};

/* Adds the selected samples of @from, and only what they refer to, to the other profile @into,
 * whose range then covers both. */
void profile_merge(struct profile *into, const struct profile *from,
		   const struct selection *selection);
/* Returns a copy of @from, with its range and comments but not its lists, that has the @count
 * @samples in place of its own. Their IDs are those of @from. */
struct profile *profile_with_samples(const struct profile *from,
				     const struct profile_sample *samples, size_t count,
				     uint32_t dropped_labels);
/* Adds the comments of @from to the other profile @into, each after @prefix. */
void profile_copy_comments(struct profile *into, const struct profile *from, const char *prefix);
