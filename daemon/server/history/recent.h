/* The newest windows, in memory: all that the store does not have yet, or all that there are if
 * there is no store. Their times are those of the steady clock. Not thread-safe.
 *
 * Windows are grouped in slots of about ten seconds. The store may join the windows of one slot,
 * so stored windows leave memory a whole slot at a time, and a reader finds each in one place. */
#pragma once

#include "profile/segment.h"
#include "server/history/hold.h"

/* All zeroes is empty. */
struct recent {
	segment_list segments;
	uint64_t stored_ns; /* the store has the windows up to here */
	uint64_t lent_ns;   /* the end of the window that is being stored, or 0 */
	uint64_t slot_start_ns;
	bool is_overfull; /* so the next window starts a slot */
};

/* Takes over @window. */
void recent_add(struct recent *recent, struct segment window);
/* Forgets what is stored and no longer new, then joins windows and sheds detail to fit
 * @limit_bytes. The newest window stays as it is. Returns how often detail was shed. */
uint64_t recent_tidy(struct recent *recent, size_t limit_bytes);

/* Sets @slot to the newest that starts before @before_ns, if there is one. */
void recent_find_slot(const struct recent *recent, uint64_t before_ns, bool may_be_open,
		      struct period *slot);

/* Lends the oldest window that is not stored, which stays unchanged until it is given back. */
bool recent_lend(struct recent *recent, struct segment *window);
void recent_take_back(struct recent *recent, bool is_now_stored);
