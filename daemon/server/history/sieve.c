#include "server/history/sieve.h"

#include <sys/param.h>

enum {
	ENTRIES_BETWEEN_CHECKS = 512
};

/* Stands for what an ID that is not selected is summed under. */
static const uint32_t rejected = UINT32_MAX;

static enum sieve_piece piece_of(enum label_key key)
{
	return key == LABEL_CPU                       ? SIEVE_CPU
	       : TALLY_THREAD_LABELS & LABEL_BIT(key) ? SIEVE_THREAD
						      : SIEVE_LABELS;
}

void sieve_begin(struct sieve *sieve, struct reading *reading, size_t max_entries)
{
	const struct selection *selection = &reading->selection;

	*sieve = (struct sieve){ .reading = reading,
				 .max_entries = max_entries,
				 .selections[SIEVE_LABELS] = { .type = selection->type,
							       .parts = selection->parts },
				 .known_stacks = EXPORT_NO_STACKS,
				 .firsts = MAP_OF(uint32_t[3], uint32_t) };
	array_foreach(filter, &selection->filters)
		array_push(&sieve->selections[piece_of(filter->key)].filters, *filter);
}

void sieve_end(struct sieve *sieve)
{
	for (int piece = 0; piece < SIEVE_PIECES; piece++)
		array_free(&sieve->selections[piece].filters);
	map_clear(&sieve->known_stacks);
}

static uint32_t dropped_labels(const struct sieve *sieve)
{
	return sieve->reading->selection.dropped_labels | sieve->shed_labels |
	       segment_dropped_labels(&sieve->reading->sum);
}

uint32_t sieve_unneeded_labels(const struct sieve *sieve)
{
	return TALLY_KEY_LABELS & dropped_labels(sieve) &
	       ~selection_filtered_labels(&sieve->reading->selection);
}

void sieve_enter_chapter(struct sieve *sieve, struct names *names)
{
	const struct selection *selection = &sieve->reading->selection;
	uint32_t needed = selection_filtered_labels(selection) | LABEL_BIT(LABEL_STATE);

	sieve->names = names;
	sieve->scratch = (struct export){ names, profile_new(),
					  .dropped_labels = selection->dropped_labels & ~needed };
	sieve->sites = xcalloc(names_count(names, NAMES_SITES) + 1, sizeof(uint32_t));
	sieve->labels = xcalloc(names_count(names, NAMES_LABELS) + 1, sizeof(uint32_t));
	sieve->threads = xcalloc(names_count(names, NAMES_THREADS) + 1, sizeof(uint32_t));
}

void sieve_leave_chapter(struct sieve *sieve)
{
	if (!take_ptr(sieve->names))
		return;
	profile_free(sieve->scratch.profile);
	export_clear(&sieve->scratch);
	free(sieve->sites);
	free(sieve->labels);
	free(sieve->threads);
	map_clear(&sieve->firsts);
}

/* IDs that look the same without the dropped labels are summed under the first of them. These are
 * one more than the IDs, so that the ID 0 can be told from one that has not been seen. */
static uint32_t first_alike(struct sieve *sieve, enum sieve_piece piece, uint32_t look,
			    uint32_t more, uint32_t id)
{
	uint32_t *first = map_put(&sieve->firsts, (uint32_t[]){ piece, look, more }, NULL);

	return *first ?: (*first = id + 1);
}

static uint32_t sift_labels(struct sieve *sieve, uint32_t labels)
{
	struct profile *scratch = sieve->scratch.profile;
	uint32_t *verdict = &sieve->labels[labels];

	if (*verdict)
		return *verdict;

	struct label_set set = export_labels(&sieve->scratch, labels, &(struct entry_key){ 0 });

	if (!selection_matches(&sieve->selections[SIEVE_LABELS], scratch, &set))
		return *verdict = rejected;
	return *verdict = first_alike(sieve, SIEVE_LABELS, profile_intern_labels(scratch, &set), 0,
				      labels);
}

static uint32_t sift_site(struct sieve *sieve, uint32_t site)
{
	uint32_t *verdict = &sieve->sites[site];

	if (*verdict)
		return *verdict;
	*verdict = sift_labels(sieve, names_site_labels(sieve->names, site));
	if (*verdict != rejected && !sieve->reading->selection.drops_stacks)
		*verdict = site + 1;
	return *verdict;
}

static uint32_t sift_thread(struct sieve *sieve, uint32_t thread)
{
	uint32_t *verdict = &sieve->threads[thread];

	if (*verdict)
		return *verdict;

	struct label_set set =
		export_labels(&sieve->scratch, 0, &(struct entry_key){ .thread = thread });

	if (!selection_passes_filters(&sieve->selections[SIEVE_THREAD], sieve->scratch.profile,
				      &set))
		return *verdict = rejected;
	return *verdict = first_alike(sieve, SIEVE_THREAD, set.values[LABEL_TID],
				      set.values[LABEL_THREAD], thread);
}

static bool passes_cpu(const struct sieve *sieve, uint32_t cpu)
{
	const struct selection *selection = &sieve->selections[SIEVE_CPU];

	return !selection->filters.count ||
	       selection_passes_filters(selection, sieve->scratch.profile,
					&(struct label_set){ .values[LABEL_CPU] = cpu });
}

static void shed(struct sieve *sieve)
{
	static const uint32_t steps[] = { LABEL_BIT(LABEL_CPU), TALLY_KEY_LABELS };

	for (size_t i = 0; i < COUNT_OF(steps) && sieve->tally.entries.count > sieve->max_entries;
	     i++) {
		if (!(steps[i] & ~dropped_labels(sieve)))
			continue;
		sieve->shed_labels |= steps[i];
		tally_coarsen(&sieve->tally, sieve->shed_labels);
	}
}

static void sift_entries(struct sieve *sieve, enum part part, const entry_list *entries)
{
	uint32_t dropped = dropped_labels(sieve);
	bool needs_threads = TALLY_THREAD_LABELS & ~sieve_unneeded_labels(sieve);

	array_foreach(stored, entries) {
		struct entry entry = *stored;
		uint32_t site = part == PART_TOTALS ? sift_labels(sieve, entry.key.site)
						    : sift_site(sieve, entry.key.site);

		if (site == rejected)
			continue;

		uint32_t thread = needs_threads ? sift_thread(sieve, entry.key.thread) : 1;

		if (thread == rejected || !passes_cpu(sieve, entry.key.cpu))
			continue;
		entry.key.site = site - 1;
		entry.key.thread = thread - 1;
		entry_key_coarsen(&entry.key, dropped);
		tally_add(&sieve->tally, &entry);
	}
	shed(sieve);
}

void sieve_add(struct sieve *sieve, enum part part, const entry_list *entries)
{
	/* A scan flushes too often to go through every site each time. */
	if (!entries->count || part == PART_TOTALS || part == PART_LENGTHS ||
	    sieve->reading->visit || sieve_unneeded_labels(sieve) != TALLY_KEY_LABELS) {
		sift_entries(sieve, part, entries);
		return;
	}
	if (!sieve->site_sums)
		sieve->site_sums = xcalloc(names_count(sieve->names, NAMES_SITES) + 1,
					   sizeof(struct site_sum));
	array_foreach(entry, entries) {
		sieve->site_sums[entry->key.site].count += entry->count;
		sieve->site_sums[entry->key.site].weight_ns += entry->weight_ns;
	}
}

static void sift_site_sums(struct sieve *sieve)
{
	auto_free struct site_sum *sums = take_ptr(sieve->site_sums);

	for (uint32_t id = 1; sums && id <= names_count(sieve->names, NAMES_SITES); id++) {
		uint32_t site =
			sums[id].count || sums[id].weight_ns ? sift_site(sieve, id) : rejected;

		if (site != rejected)
			tally_add(&sieve->tally, &(struct entry){ { .site = site - 1 },
								  sums[id].count,
								  sums[id].weight_ns,
								  0 });
	}
}

static void trim_stalls(struct sieve *sieve)
{
	profile_range(sieve->reading->sum.profile)->shed_stalls +=
		draft_trim_stalls(&sieve->stalls, sieve->names, SEGMENT_MAX_STALLS, false);
}

void sieve_add_stalls(struct sieve *sieve, const stall_list *stalls, uint64_t unix_ns,
		      uint64_t steady_ns)
{
	struct map verdicts = MAP_OF(uint32_t, bool);

	array_foreach(stall, stalls) {
		struct profile_stall times = { stall->start_unix_ns,
					       .duration_ns = stall->duration_ns };

		if (!reading_wants_stall(sieve->reading, &times, unix_ns, steady_ns))
			continue;

		uint32_t labels = names_site_labels(sieve->names, stall->sleeper.site);
		bool is_new, *passes = map_put(&verdicts, &labels, &is_new);

		if (is_new) {
			struct label_set set =
				export_labels(&sieve->scratch, labels, &(struct entry_key){ 0 });

			*passes = selection_passes_filters(&sieve->selections[SIEVE_LABELS],
							   sieve->scratch.profile, &set);
		}
		if (*passes && sift_thread(sieve, stall->sleeper.thread) != rejected &&
		    passes_cpu(sieve, stall->sleeper.cpu))
			array_push(&sieve->stalls, *stall);
	}
	map_clear(&verdicts);
	if (sieve->stalls.count > 8 * SEGMENT_MAX_STALLS)
		trim_stalls(sieve);
}

/* Starts at the entry @next, and stops once the sum has to shed. Returns where to go on. */
static size_t export_samples(const struct sieve *sieve, struct export *export, size_t next)
{
	bool drops_stacks = sieve->reading->selection.drops_stacks;

	while (next < sieve->tally.entries.count) {
		const struct entry *entry = &sieve->tally.entries.items[next++];
		struct profile_sample sample = { .count = (int64_t)entry->count,
						 .weight_ns = (int64_t)entry->weight_ns,
						 .longest_ns = (int64_t)entry->longest_ns };

		if (drops_stacks) {
			struct label_set set = export_labels(export, entry->key.site, &entry->key);

			sample.labels = profile_intern_labels(export->profile, &set);
		} else {
			sample.stack = export_key(export, &entry->key, &sample.labels);
		}
		sample.stack = sample.stack ?: export_lost_stack(export);
		profile_add_sample(export->profile, &sample);
		if (next % ENTRIES_BETWEEN_CHECKS == 0 &&
		    profile_size_bytes(export->profile) > reading_limit_bytes(sieve->reading))
			break;
	}
	return next;
}

static void export_stalls(const struct sieve *sieve, struct export *export)
{
	array_foreach(kept, &sieve->stalls) {
		struct profile_stall stall = { kept->start_unix_ns, kept->duration_ns,
					       .runnable_ns = kept->runnable_ns };

		stall.stack = export_key(export, &kept->sleeper, &stall.labels);
		if (kept->waker.site)
			stall.waker_stack = export_key(export, &kept->waker, &stall.waker_labels);
		profile_add_stall(export->profile, PROFILE_STALLS, &stall);
	}
}

/* Figures that are each possible can still have an impossible sum. */
static void weigh_tally(struct sieve *sieve)
{
	uint64_t magnitude = 0;

	array_foreach(entry, &sieve->tally.entries) {
		magnitude += MIN(MAX(entry->count, entry->weight_ns), ENTRY_MAX_FIGURE);
		if (magnitude >= ENTRY_MAX_FIGURE) {
			sieve->names->is_damaged = true;
			tally_clear(&sieve->tally);
			return;
		}
	}
	sieve->reading->magnitude += magnitude;
}

/* Adds a piece of the entries to the sum, and with the last the stalls. Returns the next entry. */
static size_t add_piece(struct sieve *sieve, size_t next)
{
	struct reading *reading = sieve->reading;
	/* While the sum keeps whole stacks, they need not be copied twice. */
	bool is_direct = segment_keeps_stacks(&reading->sum);
	struct export export = { sieve->names, is_direct ? reading->sum.profile : profile_new(),
				 .dropped_labels = dropped_labels(sieve) };

	/* Shedding makes a new profile of the sum, with other IDs. */
	if (sieve->known_rebuilds != reading->sum.rebuilds)
		map_clear(&sieve->known_stacks);
	sieve->known_rebuilds = reading->sum.rebuilds;
	if (is_direct && sieve->remembers_stacks && !reading->visit)
		export.known_stacks = &sieve->known_stacks;
	next = export_samples(sieve, &export, next);
	if (next == sieve->tally.entries.count)
		export_stalls(sieve, &export);
	export_clear(&export);
	profile_range(export.profile)->shed_labels |= sieve->shed_labels;
	reading_add(reading, is_direct ? profile_new() : export.profile);
	return next;
}

void sieve_flush(struct sieve *sieve)
{
	size_t next = 0;

	sift_site_sums(sieve);
	weigh_tally(sieve);
	if (!sieve->tally.entries.count && !sieve->stalls.count)
		return;
	trim_stalls(sieve);
	/* In the dictionary's order, its records are read from the cache. */
	sieve->tally.entries = tally_take(&sieve->tally);
	do
		next = add_piece(sieve, next);
	while (next < sieve->tally.entries.count);
	tally_clear(&sieve->tally);
	array_free(&sieve->stalls);
	/* Each bucket of a scan has the room to itself. */
	if (sieve->reading->visit)
		sieve->shed_labels = 0;
}
