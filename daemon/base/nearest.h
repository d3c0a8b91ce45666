/* Picks, from names offered one by one, those that a misspelt name or glob most likely meant. */
#pragma once

#include "base/array.h"

enum {
	NEAREST_COUNT = 5
};

struct near_name {
	char *name;
	unsigned score;
};

/* Set `wanted`, which stays the caller's, and leave the rest zero. */
struct nearest {
	const char *wanted;
	ARRAY(struct near_name) best; /* the nearest first */
};

#define auto_nearest __attribute__((cleanup(nearest_clear))) struct nearest

/* The result does not depend on the order of the offers, nor on repeats. */
void nearest_offer(struct nearest *nearest, const char *name);
void nearest_clear(struct nearest *nearest);
