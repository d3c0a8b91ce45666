/* The two maps in which the programs count, on the collector's thread. They use one while the
 * daemon empties the other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/records.h"

struct counts {
	/* The owner sets these. */
	int holder_fd; /* of the map that tells the programs which is in use */
	uint32_t least_capacity, most_capacity;

	int fds[2]; /* their numbers stay, so any thread may look at them */
	uint32_t capacities[2];
	unsigned active;
};

typedef void count_handler_fn(void *context, const struct sample_key *key,
			      const struct weights *weights);

/* Creates the maps, and gives one to the programs. Returns 0 or -errno. */
int counts_open(struct counts *counts);
void counts_close(struct counts *counts);

/* Turns the programs to the other map, and waits for those that are running. That map gets room
 * for @sleeper_count more, since they may all wake while the daemon is busy with their sweep.
 * Returns 0 or -errno. */
int counts_flip(struct counts *counts, size_t sleeper_count);
/* Empties the map that is not in use. Returns the number of entries. */
size_t counts_drain(struct counts *counts, count_handler_fn *handle, void *context);
/* That of the map in use. */
uint32_t counts_capacity(const struct counts *counts);
