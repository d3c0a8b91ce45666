#include "server/store/head.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#define AT(field) offsetof(struct head, field)

/* The numbers of a head in their stored order. Its flags, its labels and a checksum follow. */
static const size_t numbers[] = {
	AT(from_ns),
	AT(to_ns),
	AT(range.start_unix_ns),
	AT(range.duration_ns),
	AT(range.period_ns),
	AT(range.sampled_below_ns),
	AT(range.shed_stalls),
	AT(range.past.widest_window_ns),
	AT(stall_lead_ns),
	AT(window_count),
	AT(size_bytes),
	AT(level),
};

void head_join(struct head *head, const struct head *next)
{
	struct profile_range *range = &head->range;

	if (!head->to_ns) {
		head->from_ns = next->from_ns;
		range->start_unix_ns = next->range.start_unix_ns;
	}
	if (next->stall_lead_ns > range->duration_ns)
		head->stall_lead_ns =
			MAX(head->stall_lead_ns, next->stall_lead_ns - range->duration_ns);
	head->to_ns = next->to_ns;
	range->duration_ns += next->range.duration_ns;
	range->period_ns = MAX(range->period_ns, next->range.period_ns);
	range->sampled_below_ns = MAX(range->sampled_below_ns, next->range.sampled_below_ns);
	range->shed_labels |= next->range.shed_labels;
	range->has_shed_frames |= next->range.has_shed_frames;
	range->unlabelled_kinds |= next->range.unlabelled_kinds;
	range->shed_stalls += next->range.shed_stalls;
	range->past.aged_labels |= next->range.past.aged_labels;
	range->past.has_aged_frames |= next->range.past.has_aged_frames;
	range->past.widest_window_ns =
		MAX(range->past.widest_window_ns, next->range.past.widest_window_ns);
}

bool head_is_seam(uint64_t unix_ns, uint64_t other_unix_ns)
{
	return MAX(unix_ns, other_unix_ns) - MIN(unix_ns, other_unix_ns) <= HEAD_SEAM_NS;
}

static void put_labels(struct buffer *packed, uint32_t bits)
{
	for (int key = 0; key < LABEL_COUNT; key++)
		if (bits & LABEL_BIT(key)) {
			wire_put(packed, strlen(label_table[key].name));
			buffer_printf(packed, "%s", label_table[key].name);
		}
	wire_put(packed, 0);
}

static uint32_t get_labels(struct wire *packed)
{
	uint32_t bits = 0;

	for (uint64_t size; (size = wire_get(packed));) {
		struct wire name = wire_take(packed, size);

		for (int key = 0; key < LABEL_COUNT; key++)
			if (strlen(label_table[key].name) == wire_left(&name) &&
			    memcmp(label_table[key].name, name.at, wire_left(&name)) == 0)
				bits |= LABEL_BIT(key);
	}
	return bits;
}

void head_pack(const struct head *head, struct buffer *packed)
{
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		wire_put(packed, *(const uint64_t *)((const char *)head + numbers[i]));
	wire_put(packed, head->range.has_shed_frames | head->range.past.has_aged_frames << 1 |
				 head->range.unlabelled_kinds << 2);
	put_labels(packed, head->range.shed_labels);
	put_labels(packed, head->range.past.aged_labels);
	wire_put(packed, XXH32(packed->data, packed->size, 0));
}

bool head_unpack(struct wire packed, struct head *head)
{
	const uint8_t *start = packed.at;
	uint64_t all_bits = 0;

	*head = (struct head){ 0 };
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		all_bits |= *(uint64_t *)((char *)head + numbers[i]) = wire_get(&packed);

	uint64_t flags = wire_get(&packed);

	head->range.has_shed_frames = flags & 1;
	head->range.past.has_aged_frames = flags & 2;
	head->range.unlabelled_kinds = (uint32_t)(flags >> 2);
	head->range.shed_labels = get_labels(&packed);
	head->range.past.aged_labels = get_labels(&packed);

	uint32_t checksum = XXH32(start, packed.at - start, 0);

	return wire_get(&packed) == checksum && !packed.is_broken && all_bits <= INT64_MAX &&
	       head->from_ns < head->to_ns;
}
