#include "server/store/levels.h"

#include "profile/labels.h"

#define NO_TID (LABEL_BIT(LABEL_CPU) | LABEL_BIT(LABEL_TID))
#define NO_THREAD (NO_TID | LABEL_BIT(LABEL_THREAD))
#define NO_PID (NO_THREAD | LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_WAKER_PID))

enum {
	WHOLE_CHAPTER_S = 24 * 3600,
	/* A chapter gives up its next level when it is this many times older than one that gives up
	 * the level before, so detail fades with age. */
	AGE_PER_LEVEL = 3,
};

const struct level levels[LEVEL_COUNT] = {
	{ 0, 0, 0, 6000, false },
	{ NO_TID, 0, 0, 1500, false },
	{ NO_THREAD, 20000, 0, 600, false },
	{ NO_THREAD, 5000, 60, 300, false },
	{ NO_PID, 2000, 600, 100, false },
	{ NO_PID, 500, WHOLE_CHAPTER_S, 30, false },
	{ NO_PID, 100, WHOLE_CHAPTER_S, 30, true },
	{ NO_PID, 10, WHOLE_CHAPTER_S, 1, true },
};

double level_priority(uint64_t level, uint64_t age_ns)
{
	double priority = (double)age_ns;

	while (level--)
		priority /= AGE_PER_LEVEL;
	return priority;
}
