/* The reading side of history.h. */
#include <sys/param.h>

#include "base/clock.h"
#include "profile/merge.h"
#include "server/history/state.h"

#define REPAIR_TIMEOUT_NS (10 * NS_PER_S)

/* What memory has for a reading, copied out so that the disk is read without the lock. */
struct excerpt {
	segment_list parts;
	struct profile *threads;
	uint64_t from_ns; /* where memory starts, and so the store's share ends */
};

static struct profile *copy_parts(const struct profile *window, struct selection selection,
				  unsigned parts)
{
	struct profile *copy = profile_new();

	selection.parts = parts;
	profile_merge(copy, window, &selection);
	return copy;
}

static void keep_wanted_stalls(const struct reading *reading, struct profile *part,
			       uint64_t from_ns)
{
	size_t count;
	const struct profile_stall *stalls = profile_get_stalls(part, PROFILE_STALLS, &count);
	auto_free bool *keeps = xcalloc(count, sizeof(*keeps));

	for (size_t i = 0; i < count; i++)
		keeps[i] = reading_wants_stall(reading, &stalls[i],
					       profile_get_range(part)->start_unix_ns, from_ns);
	profile_keep_stalls(part, PROFILE_STALLS, keeps);
}

/* A part that has no duration is there for its stalls: they began in the period and ended later. */
static void copy_recent(const struct reading *reading, const struct segment *window,
			const struct history_hold *hold, struct excerpt *excerpt)
{
	const struct profile_range *range = profile_get_range(window->profile);
	const struct period *period = &reading->period;
	uint64_t from_ns = period->is_unix ? range->start_unix_ns : window->from_ns;
	uint64_t to_ns = period->is_unix ? from_ns + range->duration_ns : window->to_ns;
	bool is_inside = !hold->from_ns && reading_wants_window(reading, from_ns, to_ns);

	if (!is_inside && !(from_ns >= period->to_ns && reading->selection.parts & SELECT_STALLS))
		return;

	/* To a selection, no parts mean its default ones. */
	unsigned parts = is_inside ? reading->selection.parts : SELECT_STALLS;
	struct profile *part =
		parts ? copy_parts(window->profile, reading->selection, parts) : profile_new();

	*profile_range(part) = *range;
	keep_wanted_stalls(reading, part, window->from_ns);
	if (!is_inside)
		*profile_range(part) = (struct profile_range){ 0 };
	array_push(&excerpt->parts, (struct segment){ .profile = part });
}

static void copy_memory(struct history *history, const struct history_hold *hold,
			const struct reading *reading, bool wants_threads, struct excerpt *excerpt)
{
	const segment_list *recent = &history->recent.segments;
	const struct selection *selection = &reading->selection;

	pthread_mutex_lock(&history->memory_lock);
	array_foreach(segment, &history->held.segments)
		if (hold->from_ns && held_by(segment, hold))
			array_push(&excerpt->parts,
				   (struct segment){ .profile = copy_parts(
							     segment->profile, *selection,
							     selection->parts ?: SELECT_THREADS) });
	array_foreach(window, recent)
		copy_recent(reading, window, hold, excerpt);
	if (wants_threads && recent->count)
		excerpt->threads = copy_parts(recent->items[recent->count - 1].profile, *selection,
					      SELECT_THREADS);
	excerpt->from_ns = recent->count ? recent->items->from_ns : history->origin_ns;
	pthread_mutex_unlock(&history->memory_lock);
}

static void note_question(struct profile_past *past, const struct history_hold *hold,
			  uint64_t now_ns)
{
	const struct period *period = &hold->period;
	uint64_t now_unix_ns = clock_read_ns(CLOCK_REALTIME);

	if (hold->from_ns || hold->is_instant)
		return;
	if (period->is_unix) {
		past->asked_from_unix_ns = hold->asked.from_unix_ns;
		past->asked_to_unix_ns =
			hold->asked.to_unix_ns ?: MAX(now_unix_ns, hold->asked.from_unix_ns);
		return;
	}
	past->asked_to_unix_ns = now_unix_ns - now_ns + period->to_ns;
	past->asked_from_unix_ns = past->asked_to_unix_ns -
				   MIN(past->asked_to_unix_ns, period->to_ns - period->from_ns);
}

static bool await_repair(struct history *history)
{
	pthread_mutex_lock(&history->memory_lock);
	keeper_wake(history->keeper);
	pthread_mutex_unlock(&history->memory_lock);
	return store_await_repair(history->store, REPAIR_TIMEOUT_NS);
}

/* One damaged page can hide much that is readable once the file has been set aside, so the reading
 * that finds it starts over. A scan cannot, since it has handed out its buckets. */
static void read_store(struct history *history, struct reading *reading, uint64_t before_ns)
{
	if (!store_read(history->store, reading, before_ns) || !await_repair(history) ||
	    reading->visit)
		return;
	reading_restart(reading);
	store_read(history->store, reading, before_ns);
}

static struct profile *answer(struct history *history, const struct history_hold *hold,
			      struct reading *reading, bool wants_threads)
{
	struct excerpt excerpt = { 0 };
	struct history_stats stats;

	reading->sum.needed_labels = hold->needed_labels;
	copy_memory(history, hold, reading, wants_threads, &excerpt);
	if (history_needs_store(history, hold) &&
	    (hold->period.is_unix || hold->period.from_ns < excerpt.from_ns))
		read_store(history, reading, excerpt.from_ns);
	array_foreach(part, &excerpt.parts) {
		if (!reading_has_room(reading)) {
			profile_free(part->profile);
			continue;
		}
		if (profile_get_range(part->profile)->duration_ns)
			reading_cover(reading, profile_get_range(part->profile));
		reading_add(reading, part->profile);
	}
	array_free(&excerpt.parts);
	note_question(&reading->past, hold, history_steady_ns());
	history_get_stats(history, &stats);
	reading->past.is_store_failing = stats.store.is_failing;

	scoped(profile) *threads = excerpt.threads;
	struct profile *sum = reading_end(reading);

	if (threads) {
		*profile_range(threads) = (struct profile_range){ 0 };
		profile_merge(sum, threads, &(struct selection){ 0 });
	}
	return sum;
}

struct profile *history_select(struct history *history, const struct history_hold *hold,
			       const struct selection *selection)
{
	struct reading reading;

	reading_begin(&reading, selection, &hold->period, history->limit_bytes);
	return answer(history, hold, &reading, selection_parts(selection) & SELECT_THREADS);
}

struct profile *history_read(struct history *history, const struct time_span *span,
			     const struct selection *selection)
{
	struct history_hold hold = { .asked = *span,
				     .period = history_period(span, history_steady_ns()) };

	return history_select(history, &hold, selection);
}

struct profile *history_read_between(struct history *history, uint64_t from_ns, uint64_t to_ns,
				     const struct selection *selection)
{
	struct history_hold hold = { .period = { from_ns, to_ns, false } };
	struct reading reading;

	reading_begin(&reading, selection, &hold.period, history->limit_bytes);
	reading.is_exclusive = true;
	return answer(history, &hold, &reading, false);
}

struct period history_last_slot(struct history *history, uint64_t before_ns, bool may_be_open)
{
	struct period slot = { .from_ns = history->origin_ns, .to_ns = history->origin_ns };

	pthread_mutex_lock(&history->memory_lock);
	recent_find_slot(&history->recent, before_ns, may_be_open, &slot);
	pthread_mutex_unlock(&history->memory_lock);
	return slot;
}

void history_scan(struct history *history, const struct history_hold *hold, uint64_t step_ns,
		  const struct selection *selection, history_visit_fn *visit, void *context)
{
	struct reading reading;

	reading_begin(&reading, selection, &hold->period, history->limit_bytes);
	reading.selection.parts = SELECT_SAMPLES;
	reading.selection.drops_stacks = true;
	reading.step_ns = step_ns;
	reading.visit = visit;
	reading.context = context;
	answer(history, hold, &reading, false);
}
