/* A closed window, or a run of them merged, and the steps by which it gives up detail. */
#pragma once

#include "profile/profile.h"

struct segment {
	struct profile *profile;
	uint64_t from_ns, to_ns;
	unsigned steps_shed;
	bool has_grown;         /* since it last shed */
	uint32_t needed_labels; /* LABEL_BIT()s that only the last step sheds */
};

bool segment_can_shed(const struct segment *segment);
/* Gives up some more detail. Totals stay. */
void segment_shed(struct segment *segment);
/* Extends @segment by the one that follows it, at the coarser detail of the two. Frees the profile
 * of @next. */
void segment_absorb(struct segment *segment, struct segment *next);
