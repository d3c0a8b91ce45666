/* A closed window, or a run of them merged, and the steps by which it gives up detail. */
#pragma once

#include "profile/selection.h"

enum {
	SEGMENT_MAX_STALLS = 10000
};

struct segment {
	struct profile *profile;
	uint64_t from_ns, to_ns;
	unsigned steps_shed;
	unsigned rebuilds;      /* how often its profile has been replaced by one with other IDs */
	bool has_grown;         /* since it last shed */
	uint32_t needed_labels; /* LABEL_BIT()s that only the last step sheds */
	uint64_t slot;          /* see recent.h */
	bool is_asked_for;      /* by a request for the coming seconds */
};

typedef ARRAY(struct segment) segment_list;

uint32_t segment_dropped_labels(const struct segment *segment);
bool segment_keeps_stacks(const struct segment *segment);
/* Adds all of @profile but its list of threads, at the detail that @segment has left. */
void segment_add(struct segment *segment, const struct profile *profile);
/* Extends @segment by the one that follows it, at the coarser detail of the two. Frees the profile
 * of @next. */
void segment_absorb(struct segment *segment, struct segment *next);

size_t segments_size_bytes(const segment_list *segments);
/* Sheds until @segments fit @limit_bytes or have no detail left. Returns the number of steps. */
uint64_t segments_shed(segment_list *segments, size_t limit_bytes);
void segments_free(segment_list *segments);
