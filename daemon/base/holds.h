/* Counts of the holders of something that they share, on one thread. */
#pragma once

#include <assert.h>
#include <stdbool.h>

/* Gives up one of the @holds. Returns whether it was the last. */
static inline bool holds_release(unsigned *holds)
{
	assert(*holds > 0);
	return --*holds == 0;
}
