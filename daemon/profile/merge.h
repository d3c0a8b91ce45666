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
