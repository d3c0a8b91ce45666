/* Puts the records of all rings into the order of their times.
 *
 * A record is in its ring before anything that it causes happens. So after reading every ring, all
 * that led up to the moment before the reading is here, and can be replayed. */
#pragma once

#include <stdint.h>

#include "abi/records.h"
#include "base/array.h"

/* The records that come from perf, beside those of enum record_type. */
enum {
	RECORD_EXEC = RECORD_TYPES,
	RECORD_MAP,
	RECORD_GAP
};

/* RECORD_EXEC and RECORD_GAP end after @pid. */
struct map_record {
	struct record header;
	uint64_t pid;
	uint64_t start, end, offset, device, inode;
	char path[];
};

struct timeline_entry {
	struct record *record;
	uint64_t arrival;
};

struct timeline {
	ARRAY(struct timeline_entry) entries;
	uint64_t arrivals;
};

/* Takes @record, which is from malloc(). */
void timeline_add(struct timeline *timeline, struct record *record);
/* Hands over and then frees the records up to @until_ns, and keeps the later ones. */
void timeline_replay(struct timeline *timeline, uint64_t until_ns,
		     void (*handle)(void *context, const struct record *record), void *context);
void timeline_clear(struct timeline *timeline);
