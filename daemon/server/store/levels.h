/* The steps by which a chapter gives up detail when the disk is short. Totals always stay. A
 * chapter stores the number of its level, so what a level lacks is part of the format. */
#pragma once

#include "profile/shedding.h"

struct level {
	enum shed_step step;
	uint32_t fold_divisor; /* see fold.h; 0 keeps every stack */
	uint64_t width_s;      /* of windows, at least */
	uint32_t stalls_a_minute;
	/* Otherwise only idle and brief stalls go, however many others there are. */
	bool trims_notable_stalls;
};

enum {
	LEVEL_COUNT = 8
};

extern const struct level levels[LEVEL_COUNT];

/* Returns the LABEL_BIT()s that samples lack at @level. Stalls keep theirs. */
uint32_t level_dropped_labels(const struct level *level);
/* When room is short, the chapter with the greatest priority takes its next level. @age_ns counts
 * from its start. */
double level_priority(uint64_t level, uint64_t age_ns);
