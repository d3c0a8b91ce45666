#include "server/history/recent.h"

#include "base/clock.h"
#include "base/memory.h"

/* Cuts come a little early or late. */
#define SLOT_NS (9500 * NS_PER_MS)
/* Short windows, which the store joins, keep a short last= exact for this long. */
#define FRESH_NS (15 * NS_PER_S)

enum {
	MAX_WINDOWS = 1024
};

void recent_add(struct recent *recent, struct segment window)
{
	if (!recent->slot_start_ns || recent->is_overfull ||
	    window.from_ns >= recent->slot_start_ns + SLOT_NS)
		recent->slot_start_ns = window.from_ns;
	recent->is_overfull = false;
	window.slot = recent->slot_start_ns;
	array_push(&recent->segments, window);
}

void recent_find_slot(const struct recent *recent, uint64_t before_ns, bool may_be_open,
		      struct period *slot)
{
	array_foreach(window, &recent->segments)
		if (window->slot < before_ns &&
		    (may_be_open || window->slot != recent->slot_start_ns ||
		     window->to_ns >= window->slot + SLOT_NS))
			*slot = (struct period){ .from_ns = window->slot, .to_ns = window->to_ns };
}

static bool is_stored(const struct recent *recent, const struct segment *segment)
{
	return segment->to_ns <= recent->stored_ns;
}

static bool forget_oldest_slot(struct recent *recent, bool is_pressed)
{
	struct segment *segments = recent->segments.items;
	const struct segment *newest = &segments[recent->segments.count - 1];
	size_t count = 0;

	if (segments->slot == newest->slot)
		return false;
	while (segments[count].slot == segments->slot)
		count++;
	if (!is_stored(recent, &segments[count - 1]) ||
	    (!is_pressed && segments[count - 1].to_ns + FRESH_NS > newest->to_ns))
		return false;
	for (size_t i = 0; i < count; i++)
		profile_free(segments[i].profile);
	array_remove(&recent->segments, 0, count);
	return true;
}

static bool can_join(const struct recent *recent, const struct segment *a, const struct segment *b)
{
	if (a->to_ns == recent->lent_ns || b->to_ns == recent->lent_ns)
		return false;
	return !is_stored(recent, a) || (is_stored(recent, b) && a->slot == b->slot);
}

/* Joins the pair that is shortest for its age, so that windows widen toward the past. */
static bool join_one_pair(struct recent *recent)
{
	struct segment *segments = recent->segments.items, *chosen = NULL;
	const struct segment *newest = &segments[recent->segments.count - 1];
	double least = 0;

	for (struct segment *first = segments; first + 1 < newest; first++) {
		double width = (double)(first[1].to_ns - first->from_ns) /
			       (double)(newest->to_ns - first->from_ns);

		if (can_join(recent, first, first + 1) && (!chosen || width < least)) {
			chosen = first;
			least = width;
		}
	}
	if (!chosen)
		return false;
	segment_absorb(chosen, chosen + 1);
	array_remove(&recent->segments, chosen + 1 - segments, 1);
	return true;
}

static bool is_too_large(const struct recent *recent, size_t limit_bytes)
{
	return recent->segments.count > MAX_WINDOWS ||
	       segments_size_bytes(&recent->segments) > limit_bytes;
}

/* Stored windows are few, and would lose detail that the store has. */
static uint64_t shed_unstored(struct recent *recent, size_t limit_bytes)
{
	segment_list unstored = { recent->segments.items, recent->segments.count - 1, 0 };

	while (unstored.count &&
	       (is_stored(recent, unstored.items) || unstored.items->to_ns == recent->lent_ns)) {
		unstored.items++;
		unstored.count--;
	}
	return segments_shed(&unstored, limit_bytes);
}

uint64_t recent_tidy(struct recent *recent, size_t limit_bytes)
{
	if (!recent->segments.count)
		return 0;
	while (forget_oldest_slot(recent, is_too_large(recent, limit_bytes)))
		;
	while (is_too_large(recent, limit_bytes) && join_one_pair(recent))
		;
	/* A slot leaves memory only as a whole, and the store ends a chapter only between two. */
	recent->is_overfull = is_too_large(recent, limit_bytes) && memory_is_tight();
	return shed_unstored(recent, limit_bytes);
}

bool recent_lend(struct recent *recent, struct segment *window)
{
	array_foreach(segment, &recent->segments)
		if (!is_stored(recent, segment)) {
			*window = *segment;
			recent->lent_ns = segment->to_ns;
			return true;
		}
	return false;
}

void recent_take_back(struct recent *recent, bool is_now_stored)
{
	if (is_now_stored)
		recent->stored_ns = recent->lent_ns;
	recent->lent_ns = 0;
}
