/* What a stored window or a whole chapter covers. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"
#include "server/store/wire.h"

/* Windows that follow each other are this close, unless the wall clock was set. */
#define HEAD_SEAM_NS (100 * NS_PER_MS)

struct head {
	uint64_t from_ns, to_ns; /* by the store's steady clock */
	struct profile_range range;
	uint64_t stall_lead_ns; /* how long before the start its earliest stall began */

	/* Only a chapter's. */
	uint64_t window_count, size_bytes;
	uint64_t level; /* of levels.h */
};

/* A stretch of time by the store's clock and by the wall clock. */
struct extent {
	uint64_t from_ns, to_ns;
	uint64_t from_unix_ns, to_unix_ns;
};

static inline struct extent head_extent(const struct head *head)
{
	const struct profile_range *range = &head->range;

	return (struct extent){ head->from_ns, head->to_ns, range->start_unix_ns,
				range->start_unix_ns + range->duration_ns };
}

/* Extends @head, which may be all zeroes, by the one that follows it. */
void head_join(struct head *head, const struct head *next);
/* Whether a time by the wall clock is that of @other_unix_ns, as far as windows can tell. */
bool head_is_seam(uint64_t unix_ns, uint64_t other_unix_ns);
void head_pack(const struct head *head, struct buffer *packed);
/* Returns false if @packed is damaged. */
bool head_unpack(struct wire packed, struct head *head);

/* A page that was written to the wrong place can put one kind of head where the other belongs. */
static inline bool head_unpack_window(struct wire packed, struct head *head)
{
	return head_unpack(packed, head) && !head->window_count;
}

static inline bool head_unpack_chapter(struct wire packed, struct head *head)
{
	return head_unpack(packed, head) && head->window_count;
}
