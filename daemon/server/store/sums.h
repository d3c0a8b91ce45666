/* Sums over a whole chapter, so that a long range reads one row for each hour instead of hundreds.
 * Each part is summed at the grains that are much smaller than its windows. */
#pragma once

#include "server/store/chapter.h"

enum {
	SUMS_GRAINS = 3,
	SUMS_MAX_STALLS = 4000,
};

/* The LABEL_BIT()s that each grain lacks. Part of the format. */
extern const uint32_t sums_grains[SUMS_GRAINS];

/* Stores the sums of one @part of @chapter, whose dictionary is @names, and counts their size in
 * its head. A sum with more than @max_entries is left out, unless it is the coarsest. */
int sums_write(sqlite3 *database, struct chapter *chapter, struct names *names, enum part part,
	       size_t max_entries);
/* These return 1, or 0 if there is no such sum. The first reads the smallest one of @part that
 * lacks only @unneeded_labels. */
int sums_read(sqlite3 *database, const struct chapter *chapter, const struct names *names,
	      enum part part, uint32_t unneeded_labels, entry_list *entries);
int sums_read_stalls(sqlite3 *database, const struct chapter *chapter, const struct names *names,
		     stall_list *stalls, uint64_t *left_out);
