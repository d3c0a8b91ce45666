/* Sorts a chapter's entries and stalls through a reading's selection, and sums those that pass.
 * Names are looked at once for each sum, not once for each entry. */
#pragma once

#include "server/history/export.h"
#include "server/history/reading.h"
#include "server/store/draft.h"

/* Each filter is tested on the piece of an entry's key that holds its label. */
enum sieve_piece {
	SIEVE_LABELS,
	SIEVE_THREAD,
	SIEVE_CPU,
	SIEVE_PIECES
};

struct sieve {
	struct reading *reading;
	size_t max_entries;
	struct selection selections[SIEVE_PIECES];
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
		uint64_t count, weight_ns;
	} * site_sums;
	stall_list stalls;
};

void sieve_begin(struct sieve *sieve, struct reading *reading, size_t max_entries);
void sieve_end(struct sieve *sieve);

/* Returns those of TALLY_KEY_LABELS that neither the filters nor the sums need, as of now. */
uint32_t sieve_unneeded_labels(const struct sieve *sieve);
/* @names stays as it is until the chapter is left. */
void sieve_enter_chapter(struct sieve *sieve, struct names *names);
void sieve_leave_chapter(struct sieve *sieve);

void sieve_add(struct sieve *sieve, enum part part, const entry_list *entries);
/* @steady_ns is the reading's steady clock at @unix_ns. */
void sieve_add_stalls(struct sieve *sieve, const stall_list *stalls, uint64_t unix_ns,
		      uint64_t steady_ns);
/* Adds the sums to the reading. */
void sieve_flush(struct sieve *sieve);
