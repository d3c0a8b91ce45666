#include "server/query/wait_list.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "server/query/stack_filter.h"

static uint32_t get_label(const struct profile *profile, const struct profile_stall *stall,
			  enum label_key key)
{
	return profile_get_labels(profile, stall->labels)->values[key];
}

static bool has_label(const struct profile *profile, const struct profile_stall *stall,
		      enum label_key key, const char *text)
{
	return strcmp(profile_get_string(profile, get_label(profile, stall, key)), text) == 0;
}

/* Maps each thread that was waiting at some time in the range, and still is, to its entry. */
static void find_ongoing(const struct wait_list *list, struct map *by_tid)
{
	const struct profile_past *past = &profile_get_range(list->profile)->past;
	uint64_t end_unix_ns = past->asked_to_unix_ns ?: list->to_unix_ns;
	size_t count;
	const struct profile_stall *threads =
		profile_get_stalls(list->profile, PROFILE_THREADS, &count);

	for (const struct profile_stall *thread = threads; count--; thread++) {
		uint32_t tid = get_label(list->profile, thread, LABEL_TID);

		if (!has_label(list->profile, thread, LABEL_STATE, LABEL_STATE_RUNNING) &&
		    thread->start_unix_ns < end_unix_ns &&
		    thread->start_unix_ns + thread->duration_ns > past->asked_from_unix_ns)
			map_put_pointer(by_tid, &tid, (void *)thread);
	}
}

/* The two were converted to wall-clock time apart, so their starts can differ a little. */
static bool is_same_wait(const struct profile_stall *ended, const struct profile_stall *ongoing)
{
	uint64_t middle_ns = ongoing->start_unix_ns + ongoing->duration_ns / 2;

	return middle_ns >= ended->start_unix_ns &&
	       middle_ns < ended->start_unix_ns + ended->duration_ns;
}

static void add_stall(struct wait_list *list, const struct query *query, const bool *passes,
		      struct listed_wait wait)
{
	if (query->ongoing != (wait.is_ongoing ? QUERY_ENDED : QUERY_ONGOING) &&
	    wait.stall->duration_ns >= MAX(query->selection.min_stall_ns, STALL_MIN_NS) &&
	    passes[wait.stall->stack])
		array_push(&list->waits, wait);
}

static int longest_first(const void *a, const void *b)
{
	const struct profile_stall *x = ((const struct listed_wait *)a)->stall;
	const struct profile_stall *y = ((const struct listed_wait *)b)->stall;

	return compare_numbers(y->duration_ns, x->duration_ns)
		       ?: compare_numbers(x->start_unix_ns, y->start_unix_ns);
}

static void choose_stalls(struct wait_list *list, const struct query *query, const bool *passes)
{
	struct map ongoing = MAP_OF(uint32_t, void *);
	size_t count;
	const struct profile_stall *stalls =
		profile_get_stalls(list->profile, PROFILE_STALLS, &count);

	find_ongoing(list, &ongoing);
	for (const struct profile_stall *stall = stalls; count--; stall++) {
		uint32_t tid = get_label(list->profile, stall, LABEL_TID);
		const struct profile_stall *thread = map_get_pointer(&ongoing, &tid);

		if (thread && is_same_wait(stall, thread))
			map_remove(&ongoing, &tid);
		add_stall(list, query, passes, (struct listed_wait){ stall, .is_ongoing = false });
	}
	map_foreach(void *, thread, &ongoing)
		add_stall(list, query, passes, (struct listed_wait){ *thread, .is_ongoing = true });
	map_clear(&ongoing);
	array_sort(&list->waits, longest_first);
	list->matched_count = list->waits.count;
}

/* Threads that wait for work all day are the longest waits of any machine. */
static void apply_limit(struct wait_list *list, size_t limit)
{
	bool lists_idle = false, hides_others = false;

	if (list->waits.count <= limit)
		return;
	for (size_t i = 0; i < list->waits.count; i++) {
		bool is_idle = has_label(list->profile, list->waits.items[i].stall, LABEL_IDLE,
					 LABEL_TRUE);

		lists_idle |= is_idle && i < limit;
		hides_others |= !is_idle && i >= limit;
	}
	profile_add_comment(list->profile, "Lists the longest %zu of %zu; raise limit for more.",
			    limit, list->waits.count);
	if (lists_idle && hides_others)
		profile_add_comment(
			list->profile,
			"Waits for work crowd others out of this list; add idle=false.");
	list->waits.count = limit;
}

static void comment_on_stalls(struct wait_list *list, const struct query *query)
{
	struct profile *profile = list->profile;
	const struct profile_range *range = profile_get_range(profile);

	if (!range->duration_ns)
		profile_add_comment(profile, "Nothing was recorded in this range.");
	if (range->past.gap_count)
		profile_add_comment(profile, "This range has gaps: %.3f s of it were recorded.",
				    (double)range->duration_ns / NS_PER_S);
	if (range->past.damaged_count || range->past.is_store_unreadable ||
	    range->past.is_store_failing)
		profile_add_comment(profile,
				    "The history on disk cannot all be read or written, so "
				    "stalls can be missing.");
	if (query->selection.min_stall_ns < STALL_MIN_NS)
		profile_add_comment(profile,
				    "Waits shorter than %g ms are never listed, whatever min says.",
				    (double)STALL_MIN_NS / NS_PER_MS);
	if (range->sampled_below_ns > MAX(query->selection.min_stall_ns, STALL_MIN_NS))
		profile_add_comment(
			profile,
			"At times, waits shorter than %.6g ms were sampled, so some of those are "
			"missing. Rare ones of 10 ms or more were kept first.",
			(double)range->sampled_below_ns / NS_PER_MS);
	if (range->shed_stalls)
		profile_add_comment(profile,
				    "%" PRIu64
				    " stalls of this range, whatever their labels, were not "
				    "kept for lack of room: idle waits first, then the shortest of "
				    "the places with the most.",
				    range->shed_stalls);
}

static int by_thread(const void *a, const void *b, void *profile)
{
	const struct profile_stall *x = ((const struct listed_wait *)a)->stall;
	const struct profile_stall *y = ((const struct listed_wait *)b)->stall;

	return compare_numbers(get_label(profile, x, LABEL_PID), get_label(profile, y, LABEL_PID))
		       ?: compare_numbers(get_label(profile, x, LABEL_TID),
					  get_label(profile, y, LABEL_TID));
}

static void choose_threads(struct wait_list *list, const bool *passes)
{
	size_t count;
	const struct profile_stall *threads =
		profile_get_stalls(list->profile, PROFILE_THREADS, &count);

	for (const struct profile_stall *thread = threads; count--; thread++)
		if (passes[thread->stack])
			array_push(&list->waits,
				   (struct listed_wait){ thread, !has_label(list->profile, thread,
									    LABEL_STATE,
									    LABEL_STATE_RUNNING) });
	if (list->waits.count)
		qsort_r(list->waits.items, list->waits.count, sizeof(struct listed_wait), by_thread,
			list->profile);
}

struct wait_list *wait_list_new(const struct query *query, struct profile *profile,
				struct buffer *problem)
{
	const struct profile_range *range = profile_get_range(profile);
	scoped(wait_list) *list = xcalloc(1, sizeof(*list));
	auto_free bool *passes = stack_filter_apply(query, profile, problem);

	list->profile = profile;
	if (!passes)
		return NULL;
	if (range->duration_ns) {
		list->from_unix_ns = range->start_unix_ns;
		list->to_unix_ns =
			range->past.end_unix_ns ?: range->start_unix_ns + range->duration_ns;
	}
	list->is_of_stalls = query->selection.parts & SELECT_STALLS;
	if (list->is_of_stalls) {
		choose_stalls(list, query, passes);
		apply_limit(list, query->limit);
		comment_on_stalls(list, query);
	} else {
		choose_threads(list, passes);
	}
	if (!list->waits.count && (query->selection.filters.count || query->focus || query->ignore))
		profile_add_comment(profile, "The filters match nothing.");
	return take_ptr(list);
}

void wait_list_free(struct wait_list *list)
{
	if (!list)
		return;
	profile_free(list->profile);
	array_free(&list->waits);
	for (size_t i = 0; i < COUNT_OF(list->recent_stacks); i++)
		buffer_clear(&list->recent_stacks[i].json);
	free(list);
}

size_t wait_list_size_bytes(const struct wait_list *list)
{
	return profile_size_bytes(list->profile) +
	       list->waits.capacity * sizeof(struct listed_wait);
}
