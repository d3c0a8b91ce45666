/* The self and total weight of each function, line or module. Recursion counts once in a total. */
#pragma once

#include "server/analysis/frames.h"

struct total {
	uint32_t frame;
	struct weight self, total;
};

enum totals_order {
	TOTALS_BY_SELF,
	TOTALS_BY_TOTAL
};

/* Returns the frames that have any weight, ordered by weight_compare(). Samples without a stack
 * are in none. The caller frees the result. */
struct total *totals_list(const struct frames *frames, enum totals_order order, size_t *count);
