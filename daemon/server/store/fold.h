/* Which stacks of a chapter are light, and how far each folds into its callers. A light stack first
 * loses its addresses and lines, which joins it with the others through the same functions, and
 * then its leaf frames until it has company enough. */
#pragma once

#include "server/store/chapter.h"

enum {
	FOLD_WHOLE = UINT16_MAX
};

/* A stack is light if it weighs less than 1/@divisor of all those of its kind, state and idleness.
 * Stacks join only within one of the @label_groups, which has a number for each set of labels. Sets
 * @out to a new array: for each site, the frames that it keeps or else FOLD_WHOLE. */
int fold_plan(sqlite3 *database, const struct chapter *chapter, struct names *names,
	      uint64_t divisor, const uint32_t *label_groups, uint16_t **out);
/* Takes the address and the lines out of the record of a location. */
void fold_blur(struct names_record *location);
