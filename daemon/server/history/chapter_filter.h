/* Sorts a chapter's entries and stalls through a reading's selection, and sums those that pass.
 * Names are looked at once for each sum, not once for each entry. */
#pragma once

#include "server/history/export.h"
#include "server/history/reading.h"
#include "server/store/draft.h"

/* Each filter is tested on the piece of an entry's key that holds its label. */
enum chapter_filter_piece {
	CHAPTER_FILTER_LABELS,
	CHAPTER_FILTER_THREAD,
	CHAPTER_FILTER_CPU,
	CHAPTER_FILTER_PIECES
};

struct chapter_filter {
	struct reading *reading;
	size_t max_entries;
	struct selection selections[CHAPTER_FILTER_PIECES];
	uint32_t shed_labels; /* given up so that the sums fit */
	bool remembers_stacks;
	struct map known_stacks; /* see export.h; of the reading's sum after known_rebuilds */
	unsigned known_rebuilds;

	/* Of the current chapter. */
	struct names *names;
	struct export scratch;
	uint32_t *sites, *labels,
		*threads; /* what each ID is summed under, or 0 until it is seen */
	struct map firsts;
	struct tally tally;
	/* By site, or NULL: the sums of entries whose site is all that matters, not yet sifted. */
	struct site_sum {
		uint64_t count, weight;
	} * site_sums;
	stall_list stalls;
};

void chapter_filter_begin(struct chapter_filter *filter, struct reading *reading,
			  size_t max_entries);
void chapter_filter_end(struct chapter_filter *filter);

/* Returns those of TALLY_KEY_LABELS that neither the filters nor the sums need, as of now. */
uint32_t chapter_filter_unneeded_labels(const struct chapter_filter *filter);
/* @names stays as it is until the chapter is left. */
void chapter_filter_enter_chapter(struct chapter_filter *filter, struct names *names);
void chapter_filter_leave_chapter(struct chapter_filter *filter);

void chapter_filter_add(struct chapter_filter *filter, enum part part, const entry_list *entries);
/* @steady_ns is the reading's steady clock at @unix_ns. */
void chapter_filter_add_stalls(struct chapter_filter *filter, const stall_list *stalls,
			       uint64_t unix_ns, uint64_t steady_ns);
/* Adds the sums to the reading. */
void chapter_filter_flush(struct chapter_filter *filter);
