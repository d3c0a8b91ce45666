/* What a stored window or a whole chapter covers. */
#pragma once

#include "history/wire.h"
#include "profile/profile.h"

struct head {
	uint64_t from_ns, to_ns; /* by the store's steady clock */
	struct profile_range range;
	uint64_t stall_lead_ns; /* how long before the start its earliest stall began */

	/* Only a chapter's. */
	uint64_t window_count, size_bytes;
	uint64_t level; /* of levels.h */
};

/* Extends @head, which may be all zeroes, by the one that follows it. */
void head_join(struct head *head, const struct head *next);
void head_pack(const struct head *head, struct buffer *packed);
/* Returns false if @packed is damaged. */
bool head_unpack(struct wire packed, struct head *head);
