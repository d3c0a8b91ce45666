#include "tour.h"

#include "../workload.h"

static volatile long sink;

FRAME long tour_leaf(long value)
{
	return (value * 7 + 1) ^ sink;
}

static FRAME long leaf_with_locals(long value)
{
	volatile long locals[4] = { value, value };

	return locals[0] + locals[1];
}

static FRAME long saves_registers(long value)
{
	long first = tour_leaf(value), second = leaf_with_locals(value);

	return tour_leaf(first) + first * second + value;
}

/* The prologue is on one path only. */
static FRAME long returns_early(long value)
{
	if (__builtin_expect(!value, 1))
		return 0;
	return tour_leaf(value) + 1;
}

/* Too large for one instruction to make. */
static FRAME long large_frame(long value)
{
	volatile long locals[3000];

	locals[0] = value;
	return tour_leaf(locals[0]) + 1;
}

FRAME void tour_handler(int signal_number)
{
	sink = leaf_with_locals(signal_number);
}

FRAME void tour(void)
{
	struct timespec resolution;

	sink = saves_registers(1) + returns_early(0) + returns_early(1) + large_frame(1);
	/* The first call goes through the dynamic linker. Unlike clock_gettime(), the vDSO's
	 * function does not start again whenever a tick has passed, so it can be stepped. */
	clock_getres(CLOCK_MONOTONIC, &resolution);
	clock_getres(CLOCK_MONOTONIC, &resolution);
}
