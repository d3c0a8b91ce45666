/* Reads the BPF ring, on the collector's thread.
 *
 * A uprobe's program can be preempted for any time with a record half written. libbpf's reader
 * would stop there, and hide the finished records behind it. This one goes past it, and comes back
 * for it later. It also maps the ring only once. */
#pragma once

#include <stdint.h>

#include "abi/records.h"
#include "base/array.h"

struct record_ring {
	/* The owner maps these. */
	uint64_t *consumer;
	const uint64_t *producer;
	const char *data;
	uint32_t size_bytes;

	uint64_t read_position;
	/* Where records were passed over, in order. The kernel gets no room from the first on. */
	ARRAY(uint64_t) unfinished;
};

/* Each record is the callee's to free. */
typedef void record_handler_fn(void *context, struct record *record);

/* Passes on the records that have been finished. Returns the bytes that were in use. */
size_t record_ring_read(struct record_ring *ring, record_handler_fn *handle, void *context);
void record_ring_clear(struct record_ring *ring);
