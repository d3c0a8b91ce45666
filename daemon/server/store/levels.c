#include "server/store/levels.h"

enum {
	WHOLE_CHAPTER_S = 24 * 3600,
	/* A chapter gives up its next level when it is this many times older than one that gives up
	 * the level before, so detail fades with age. */
	AGE_PER_LEVEL = 3,
};

const struct level levels[LEVEL_COUNT] = {
	{ SHED_NOTHING, 0, 0, 6000, false },          { SHED_TID, 0, 0, 1500, false },
	{ SHED_THREAD, 20000, 0, 600, false },        { SHED_THREAD, 5000, 60, 300, false },
	{ SHED_PID, 2000, 600, 100, false },          { SHED_PID, 500, WHOLE_CHAPTER_S, 30, false },
	{ SHED_PID, 100, WHOLE_CHAPTER_S, 30, true }, { SHED_PID, 10, WHOLE_CHAPTER_S, 1, true },
};

uint32_t level_dropped_labels(const struct level *level)
{
	uint32_t waker = level->step >= SHED_PID ? LABEL_BIT(LABEL_WAKER_PID) : 0;

	return shed_steps[level->step].dropped_labels | waker;
}

double level_priority(uint64_t level, uint64_t age_ns)
{
	double priority = (double)age_ns;

	while (level--)
		priority /= AGE_PER_LEVEL;
	return priority;
}
