#include "collector/kernel/record_ring.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include "base/alloc.h"
#include "unit.h"

enum {
	RING_BYTES = 4096,
	RECORDS = 3000
};

/* The kernel's side. A record's time is its number. */
static struct {
	uint64_t consumer, producer;
	uint64_t words[RING_BYTES / 8];
	unsigned deliveries[RECORDS];
} kernel;

static uint64_t *word_at(uint64_t position)
{
	return &kernel.words[position % RING_BYTES / 8];
}

/* Returns the new record's header, or NULL if the ring is full. */
static uint64_t *reserve(uint64_t number, uint32_t size)
{
	uint64_t position = kernel.producer;

	if (position + BPF_RINGBUF_HDR_SZ + size - kernel.consumer > RING_BYTES)
		return NULL;
	*word_at(position) = size | BPF_RINGBUF_BUSY_BIT;
	for (uint32_t at = 0; at < size; at += 8)
		*word_at(position + BPF_RINGBUF_HDR_SZ + at) = number;
	kernel.producer += BPF_RINGBUF_HDR_SZ + size;
	return word_at(position);
}

static void finish(uint64_t *header)
{
	*header &= ~(uint64_t)BPF_RINGBUF_BUSY_BIT;
}

static void deliver(void *context, struct record *record)
{
	(void)context;
	assert_memory_equal(record, &record->time_ns, sizeof(uint64_t));
	kernel.deliveries[record->time_ns]++;
	free(record);
}

static struct record_ring new_ring(void)
{
	memset(&kernel, 0, sizeof(kernel));
	return (struct record_ring){ .consumer = &kernel.consumer,
				     .producer = &kernel.producer,
				     .data = (const char *)kernel.words,
				     .size_bytes = RING_BYTES };
}

static void a_record_that_stays_unfinished_holds_up_nothing_and_keeps_its_room(void **state)
{
	struct record_ring ring = new_ring();
	uint64_t *held = reserve(0, 16);

	(void)state;
	finish(reserve(1, 16));
	record_ring_read(&ring, deliver, NULL);
	record_ring_read(&ring, deliver, NULL);
	assert_int_equal(kernel.deliveries[0], 0);
	assert_int_equal(kernel.deliveries[1], 1);
	assert_int_equal(kernel.consumer, 0);

	finish(held);
	record_ring_read(&ring, deliver, NULL);
	assert_int_equal(kernel.deliveries[0], 1);
	assert_int_equal(kernel.deliveries[1], 1);
	assert_int_equal(kernel.consumer, kernel.producer);
	record_ring_clear(&ring);
}

static void every_record_but_the_discarded_comes_once_in_any_order_of_writers(void **state)
{
	struct record_ring ring = new_ring();
	uint64_t *writers[4] = { NULL };
	bool is_wanted[RECORDS] = { false };

	(void)state;
	srandom(1);
	for (uint64_t number = 0; number < RECORDS; number++) {
		uint64_t **writer = &writers[random_below(COUNT_OF(writers))];

		if (*writer)
			finish(*writer);
		*writer = reserve(number, 16 + 8 * random_below(60));
		is_wanted[number] = *writer && random_below(5);
		if (*writer && !is_wanted[number])
			**writer |= BPF_RINGBUF_DISCARD_BIT;
		if (!random_below(6))
			record_ring_read(&ring, deliver, NULL);
	}
	for (size_t i = 0; i < COUNT_OF(writers); i++)
		if (writers[i])
			finish(writers[i]);
	record_ring_read(&ring, deliver, NULL);
	for (uint64_t number = 0; number < RECORDS; number++)
		assert_int_equal(kernel.deliveries[number], is_wanted[number]);
	assert_int_equal(kernel.consumer, kernel.producer);
	record_ring_clear(&ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_record_that_stays_unfinished_holds_up_nothing_and_keeps_its_room),
		cmocka_unit_test(every_record_but_the_discarded_comes_once_in_any_order_of_writers),
	};

	return cmocka_run_group_tests_name("record_ring", tests, NULL, NULL);
}
