#include "server/history/chapter_filter.h"

#include <sys/param.h>

#include "profile/shedding.h"

enum {
	ENTRIES_BETWEEN_CHECKS = 512
};

/* Stands for what an ID that is not selected is summed under. */
static const uint32_t rejected = UINT32_MAX;

static enum chapter_filter_piece piece_of(enum label_key key)
{
	return key == LABEL_CPU                       ? CHAPTER_FILTER_CPU
	       : TALLY_THREAD_LABELS & LABEL_BIT(key) ? CHAPTER_FILTER_THREAD
						      : CHAPTER_FILTER_LABELS;
}

void chapter_filter_begin(struct chapter_filter *filter, struct reading *reading,
			  size_t max_entries)
{
	const struct selection *selection = &reading->selection;

	*filter = (struct chapter_filter){
		.reading = reading,
		.max_entries = max_entries,
		.selections[CHAPTER_FILTER_LABELS] = { .type = selection->type,
						       .parts = selection->parts },
		.known_stacks = EXPORT_NO_STACKS,
		.firsts = MAP_OF(uint32_t[3], uint32_t)
	};
	array_foreach(each, &selection->filters)
		array_push(&filter->selections[piece_of(each->key)].filters, *each);
}

void chapter_filter_end(struct chapter_filter *filter)
{
	for (int piece = 0; piece < CHAPTER_FILTER_PIECES; piece++)
		array_free(&filter->selections[piece].filters);
	map_clear(&filter->known_stacks);
}

static uint32_t dropped_labels(const struct chapter_filter *filter)
{
	return filter->reading->selection.dropped_labels | filter->shed_labels |
	       segment_dropped_labels(&filter->reading->sum);
}

uint32_t chapter_filter_unneeded_labels(const struct chapter_filter *filter)
{
	return TALLY_KEY_LABELS & dropped_labels(filter) &
	       ~selection_filtered_labels(&filter->reading->selection);
}

void chapter_filter_enter_chapter(struct chapter_filter *filter, struct names *names)
{
	const struct selection *selection = &filter->reading->selection;
	uint32_t needed = selection_filtered_labels(selection) | LABEL_BIT(LABEL_STATE);

	filter->names = names;
	filter->scratch = (struct export){ names, profile_new(),
					   .dropped_labels = selection->dropped_labels & ~needed };
	filter->sites = xcalloc(names_count(names, NAMES_SITES) + 1, sizeof(uint32_t));
	filter->labels = xcalloc(names_count(names, NAMES_LABELS) + 1, sizeof(uint32_t));
	filter->threads = xcalloc(names_count(names, NAMES_THREADS) + 1, sizeof(uint32_t));
}

void chapter_filter_leave_chapter(struct chapter_filter *filter)
{
	if (!take_ptr(filter->names))
		return;
	profile_free(filter->scratch.profile);
	export_clear(&filter->scratch);
	free(filter->sites);
	free(filter->labels);
	free(filter->threads);
	map_clear(&filter->firsts);
}

/* IDs that look the same without the dropped labels are summed under the first of them. These are
 * one more than the IDs, so that the ID 0 can be told from one that has not been seen. */
static uint32_t first_alike(struct chapter_filter *filter, enum chapter_filter_piece piece,
			    uint32_t look, uint32_t more, uint32_t id)
{
	uint32_t *first = map_put(&filter->firsts, (uint32_t[]){ piece, look, more }, NULL);

	return *first ?: (*first = id + 1);
}

static uint32_t filter_labels(struct chapter_filter *filter, uint32_t labels)
{
	struct profile *scratch = filter->scratch.profile;
	uint32_t *verdict = &filter->labels[labels];

	if (*verdict)
		return *verdict;

	struct label_set set = export_labels(&filter->scratch, labels, &(struct entry_key){ 0 });

	if (!selection_matches(&filter->selections[CHAPTER_FILTER_LABELS], scratch, &set))
		return *verdict = rejected;
	return *verdict = first_alike(filter, CHAPTER_FILTER_LABELS,
				      profile_intern_labels(scratch, &set), 0, labels);
}

static uint32_t filter_site(struct chapter_filter *filter, uint32_t site)
{
	uint32_t *verdict = &filter->sites[site];

	if (*verdict)
		return *verdict;
	*verdict = filter_labels(filter, names_site_labels(filter->names, site));
	if (*verdict != rejected && !filter->reading->selection.drops_stacks)
		*verdict = site + 1;
	return *verdict;
}

static uint32_t filter_thread(struct chapter_filter *filter, uint32_t thread)
{
	uint32_t *verdict = &filter->threads[thread];

	if (*verdict)
		return *verdict;

	struct label_set set =
		export_labels(&filter->scratch, 0, &(struct entry_key){ .thread = thread });

	if (!selection_passes_filters(&filter->selections[CHAPTER_FILTER_THREAD],
				      filter->scratch.profile, &set))
		return *verdict = rejected;
	return *verdict = first_alike(filter, CHAPTER_FILTER_THREAD, set.values[LABEL_TID],
				      set.values[LABEL_THREAD], thread);
}

static bool passes_cpu(const struct chapter_filter *filter, uint32_t cpu)
{
	const struct selection *selection = &filter->selections[CHAPTER_FILTER_CPU];

	return !selection->filters.count ||
	       selection_passes_filters(selection, filter->scratch.profile,
					&(struct label_set){ .values[LABEL_CPU] = cpu });
}

static void shed(struct chapter_filter *filter, enum shed_step step)
{
	uint32_t labels = shed_steps[step].dropped_labels;

	if (filter->tally.entries.count > filter->max_entries && labels & ~dropped_labels(filter)) {
		filter->shed_labels |= labels;
		tally_coarsen(&filter->tally, filter->shed_labels);
	}
}

/* In a reading with stacks, totals have none. They go by their labels, behind the sites' IDs. */
static uint32_t first_total(const struct chapter_filter *filter)
{
	return names_count(filter->names, NAMES_SITES) + 1;
}

static void filter_entries(struct chapter_filter *filter, enum part part, const entry_list *entries)
{
	uint32_t dropped = dropped_labels(filter);
	bool needs_threads = TALLY_THREAD_LABELS & ~chapter_filter_unneeded_labels(filter);

	array_foreach(stored, entries) {
		struct entry entry = *stored;
		uint32_t site = part == PART_TOTALS ? filter_labels(filter, entry.key.site)
						    : filter_site(filter, entry.key.site);

		if (site == rejected)
			continue;

		uint32_t thread = needs_threads ? filter_thread(filter, entry.key.thread) : 1;

		if (thread == rejected || !passes_cpu(filter, entry.key.cpu))
			continue;
		entry.key.site = site - 1;
		if (part == PART_TOTALS && !filter->reading->selection.drops_stacks)
			entry.key.site += first_total(filter);
		entry.key.thread = thread - 1;
		entry_key_coarsen(&entry.key, dropped);
		tally_add(&filter->tally, &entry);
	}
	shed(filter, SHED_CPU);
	shed(filter, SHED_THREAD);
}

void chapter_filter_add(struct chapter_filter *filter, enum part part, const entry_list *entries)
{
	/* A scan flushes too often to go through every site each time. */
	if (!entries->count || part == PART_TOTALS || part == PART_LENGTHS ||
	    filter->reading->visit || chapter_filter_unneeded_labels(filter) != TALLY_KEY_LABELS) {
		filter_entries(filter, part, entries);
		return;
	}
	if (!filter->site_sums)
		filter->site_sums = xcalloc(names_count(filter->names, NAMES_SITES) + 1,
					    sizeof(struct site_sum));
	array_foreach(entry, entries) {
		filter->site_sums[entry->key.site].count += entry->count;
		filter->site_sums[entry->key.site].weight += entry->weight;
	}
}

static void filter_site_sums(struct chapter_filter *filter)
{
	auto_free struct site_sum *sums = take_ptr(filter->site_sums);

	for (uint32_t id = 1; sums && id <= names_count(filter->names, NAMES_SITES); id++) {
		uint32_t site =
			sums[id].count || sums[id].weight ? filter_site(filter, id) : rejected;

		if (site != rejected)
			tally_add(&filter->tally, &(struct entry){ { .site = site - 1 },
								   sums[id].count,
								   sums[id].weight,
								   0 });
	}
}

static void trim_stalls(struct chapter_filter *filter)
{
	profile_range(filter->reading->sum.profile)->shed_stalls +=
		draft_trim_stalls(&filter->stalls, filter->names, SEGMENT_MAX_STALLS, false);
}

void chapter_filter_add_stalls(struct chapter_filter *filter, const stall_list *stalls,
			       uint64_t unix_ns, uint64_t steady_ns)
{
	struct map verdicts = MAP_OF(uint32_t, bool);

	array_foreach(stall, stalls) {
		struct profile_stall times = { stall->start_unix_ns,
					       .duration_ns = stall->duration_ns };

		if (!reading_wants_stall(filter->reading, &times, unix_ns, steady_ns))
			continue;

		uint32_t labels = names_site_labels(filter->names, stall->sleeper.site);
		bool is_new, *passes = map_put(&verdicts, &labels, &is_new);

		if (is_new) {
			struct label_set set =
				export_labels(&filter->scratch, labels, &(struct entry_key){ 0 });

			*passes =
				selection_passes_filters(&filter->selections[CHAPTER_FILTER_LABELS],
							 filter->scratch.profile, &set);
		}
		if (*passes && filter_thread(filter, stall->sleeper.thread) != rejected &&
		    passes_cpu(filter, stall->sleeper.cpu))
			array_push(&filter->stalls, *stall);
	}
	map_clear(&verdicts);
	if (filter->stalls.count > 8 * SEGMENT_MAX_STALLS)
		trim_stalls(filter);
}

/* Starts at the entry @next, and stops once the sum has to shed. Returns where to go on. */
static size_t export_samples(const struct chapter_filter *filter, struct export *export,
			     size_t next)
{
	uint32_t first_stackless =
		filter->reading->selection.drops_stacks ? 0 : first_total(filter);

	while (next < filter->tally.entries.count) {
		const struct entry *entry = &filter->tally.entries.items[next++];
		struct profile_sample sample = { .count = (int64_t)entry->count,
						 .weight = (int64_t)entry->weight,
						 .longest_ns = (int64_t)entry->longest_ns };

		if (entry->key.site >= first_stackless) {
			struct label_set set = export_labels(
				export, entry->key.site - first_stackless, &entry->key);

			sample.labels = profile_intern_labels(export->profile, &set);
		} else {
			sample.stack = export_key(export, &entry->key, &sample.labels);
		}
		sample.stack = sample.stack ?: export_lost_stack(export);
		profile_add_sample(export->profile, &sample);
		if (next % ENTRIES_BETWEEN_CHECKS == 0 &&
		    profile_size_bytes(export->profile) > reading_limit_bytes(filter->reading))
			break;
	}
	return next;
}

static void export_stalls(const struct chapter_filter *filter, struct export *export)
{
	array_foreach(kept, &filter->stalls) {
		struct profile_stall stall = { kept->start_unix_ns, kept->duration_ns,
					       .runnable_ns = kept->runnable_ns };

		stall.stack = export_key(export, &kept->sleeper, &stall.labels);
		if (kept->waker.site)
			stall.waker_stack = export_key(export, &kept->waker, &stall.waker_labels);
		profile_add_stall(export->profile, PROFILE_STALLS, &stall);
	}
}

/* Figures that are each possible can still have an impossible sum. */
static void weigh_tally(struct chapter_filter *filter)
{
	uint64_t magnitude = 0;

	array_foreach(entry, &filter->tally.entries) {
		magnitude += MIN(MAX(entry->count, entry->weight), ENTRY_MAX_FIGURE);
		if (magnitude >= ENTRY_MAX_FIGURE) {
			filter->names->is_damaged = true;
			tally_clear(&filter->tally);
			return;
		}
	}
	filter->reading->magnitude += magnitude;
}

/* Adds a piece of the entries to the sum, and with the last the stalls. Returns the next entry. */
static size_t add_piece(struct chapter_filter *filter, size_t next)
{
	struct reading *reading = filter->reading;
	/* While the sum keeps whole stacks, they need not be copied twice. */
	bool is_direct = segment_keeps_stacks(&reading->sum);
	struct export export = { filter->names, is_direct ? reading->sum.profile : profile_new(),
				 .dropped_labels = dropped_labels(filter) };

	/* Shedding makes a new profile of the sum, with other IDs. */
	if (filter->known_rebuilds != reading->sum.rebuilds)
		map_clear(&filter->known_stacks);
	filter->known_rebuilds = reading->sum.rebuilds;
	if (is_direct && filter->remembers_stacks && !reading->visit)
		export.known_stacks = &filter->known_stacks;
	next = export_samples(filter, &export, next);
	if (next == filter->tally.entries.count)
		export_stalls(filter, &export);
	export_clear(&export);
	profile_range(export.profile)->shed_labels |= filter->shed_labels;
	reading_add(reading, is_direct ? profile_new() : export.profile);
	return next;
}

void chapter_filter_flush(struct chapter_filter *filter)
{
	size_t next = 0;

	filter_site_sums(filter);
	weigh_tally(filter);
	if (!filter->tally.entries.count && !filter->stalls.count)
		return;
	trim_stalls(filter);
	/* In the dictionary's order, its records are read from the cache. */
	filter->tally.entries = tally_take(&filter->tally);
	do
		next = add_piece(filter, next);
	while (next < filter->tally.entries.count);
	tally_clear(&filter->tally);
	array_free(&filter->stalls);
	/* Each bucket of a scan has the room to itself. */
	if (filter->reading->visit)
		filter->shed_labels = 0;
}
