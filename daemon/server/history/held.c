#include "server/history/held.h"

bool held_by(const struct segment *segment, const struct history_hold *hold)
{
	return segment->to_ns > hold->from_ns && segment->from_ns < hold->to_ns;
}

/* Returns whether anybody holds @segment, and notes which labels they need. */
static bool survey_holds(const struct held *held, struct segment *segment)
{
	bool is_held = false;

	segment->needed_labels = 0;
	array_foreach(hold, &held->holds)
		if (held_by(segment, hold)) {
			is_held = true;
			segment->needed_labels |= hold->needed_labels;
		}
	return is_held;
}

static bool have_same_holds(const struct held *held, const struct segment *a,
			    const struct segment *b)
{
	array_foreach(hold, &held->holds)
		if (held_by(a, hold) != held_by(b, hold))
			return false;
	return true;
}

bool held_add(struct held *held, const struct segment *window)
{
	struct segment fresh = { .from_ns = window->from_ns, .to_ns = window->to_ns };
	size_t count = held->segments.count;

	if (!survey_holds(held, &fresh))
		return false;
	if (!count || !have_same_holds(held, &held->segments.items[count - 1], &fresh)) {
		fresh.profile = profile_new();
		array_push(&held->segments, fresh);
	}

	struct segment *last = &held->segments.items[held->segments.count - 1];

	segment_add(last, window->profile);
	last->to_ns = window->to_ns;
	return true;
}

void held_tidy(struct held *held)
{
	struct segment *segments = held->segments.items;
	size_t kept = 0;

	for (size_t i = 0; i < held->segments.count; i++)
		if (!survey_holds(held, &segments[i]))
			profile_free(segments[i].profile);
		else if (kept && have_same_holds(held, &segments[kept - 1], &segments[i]))
			segment_absorb(&segments[kept - 1], &segments[i]);
		else
			segments[kept++] = segments[i];
	held->segments.count = kept;
}

void held_clear(struct held *held)
{
	segments_free(&held->segments);
	array_free(&held->holds);
}
