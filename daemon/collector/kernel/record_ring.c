#include "collector/kernel/record_ring.h"

#include <linux/bpf.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "collector/kernel/ring.h"

/* A program that is running finishes its record in this time, which keeps records in order. */
#define PATIENCE_NS (200 * NS_PER_US)

static uint32_t read_header(const struct record_ring *ring, uint64_t position)
{
	const uint32_t *header = (const void *)(ring->data + (position & (ring->size_bytes - 1)));

	return __atomic_load_n(header, __ATOMIC_ACQUIRE);
}

static uint32_t record_size(uint32_t header)
{
	return header & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);
}

static void await_writer(const struct record_ring *ring, uint64_t position)
{
	uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;

	while (read_header(ring, position) & BPF_RINGBUF_BUSY_BIT && clock_now_ns() < deadline_ns)
		continue;
}

/* Passes the record at @position on, or else notes it as unfinished. */
static void take_record(struct record_ring *ring, uint64_t position, record_handler_fn *handle,
			void *context)
{
	uint32_t header = read_header(ring, position);

	if (header & BPF_RINGBUF_BUSY_BIT) {
		array_push(&ring->unfinished, position);
	} else if (!(header & BPF_RINGBUF_DISCARD_BIT)) {
		struct record *record = xrealloc(NULL, 1, record_size(header));

		ring_copy(record, ring->data, ring->size_bytes, position + BPF_RINGBUF_HDR_SZ,
			  record_size(header));
		handle(context, record);
	}
}

static void give_room_back(struct record_ring *ring)
{
	uint64_t position =
		ring->unfinished.count ? ring->unfinished.items[0] : ring->read_position;

	__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
}

size_t record_ring_read(struct record_ring *ring, record_handler_fn *handle, void *context)
{
	uint64_t start = *ring->consumer, end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
	size_t passed_count = ring->unfinished.count;

	for (size_t i = 0; i < passed_count; i++)
		take_record(ring, ring->unfinished.items[i], handle, context);
	array_remove(&ring->unfinished, 0, passed_count);
	give_room_back(ring);

	while (ring->read_position != end) {
		uint64_t position = ring->read_position;
		uint32_t header = read_header(ring, position);

		if (header & BPF_RINGBUF_BUSY_BIT)
			await_writer(ring, position);
		take_record(ring, position, handle, context);
		ring->read_position +=
			roundup(record_size(header) + BPF_RINGBUF_HDR_SZ, sizeof(uint64_t));
		give_room_back(ring);
	}
	return end - start;
}

void record_ring_clear(struct record_ring *ring)
{
	array_free(&ring->unfinished);
}
