/* The closed windows that no server has stored yet, which the next server gets if this one dies.
 * Past their share of memory they are joined and lose detail, but no weight. For one thread. */
#pragma once

#include "profile/segment.h"

/* All zeroes is empty. Times are those of cuts. */
struct unstored {
	segment_list windows; /* oldest first */
	uint64_t stored_ns;   /* a server has stored the windows up to here */
	uint64_t sent_ns;     /* the present server has been sent those up to here */
	uint64_t newest_ns;   /* the end of the newest window, even if it is stored */
};

void unstored_clear(struct unstored *unstored);

/* Takes over @window. */
void unstored_add(struct unstored *unstored, struct segment window);
void unstored_shrink(struct unstored *unstored, size_t limit_bytes);
/* Returns the oldest window that the server lacks, which then counts as sent, or NULL. */
const struct segment *unstored_take_next(struct unstored *unstored);
/* Frees the windows that end by @stored_ns, as far as they have been sent. */
void unstored_confirm(struct unstored *unstored, uint64_t stored_ns);
/* The same for a new server, which has been sent nothing. */
void unstored_rewind(struct unstored *unstored, uint64_t stored_ns);
