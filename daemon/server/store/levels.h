/* The steps by which a chapter gives up detail when the disk is short. Totals always stay. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct level {
	uint32_t dropped_labels; /* LABEL_BIT()s; stalls keep theirs */
	uint32_t fold_divisor;   /* see fold.h; 0 keeps every stack */
	uint64_t width_s;        /* of windows, at least */
	uint32_t stalls_a_minute;
	/* Otherwise only idle and brief stalls go, however many others there are. */
	bool trims_notable_stalls;
};

enum {
	LEVEL_COUNT = 8
};

extern const struct level levels[LEVEL_COUNT];

/* When room is short, the chapter with the greatest priority takes its next level. @age_ns counts
 * from its start. */
double level_priority(uint64_t level, uint64_t age_ns);
