/* Sums of entries by key. */
#pragma once

#include "profile/labels.h"
#include "server/store/entries.h"

/* The labels that are in an entry's key, rather than in its site. */
#define TALLY_THREAD_LABELS (LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_THREAD))
#define TALLY_KEY_LABELS (TALLY_THREAD_LABELS | LABEL_BIT(LABEL_CPU))

/* All zeroes is empty. */
struct tally {
	entry_list entries;
	/* The place of each entry plus one. Keys that have only a site need no hashing. */
	ARRAY(uint32_t) places_by_site;
	struct map places;
};

void tally_add(struct tally *tally, const struct entry *entry);
/* Joins the entries that differ only in cpu, if @dropped_labels has it, or in their thread, if it
 * has both of TALLY_THREAD_LABELS. */
void tally_coarsen(struct tally *tally, uint32_t dropped_labels);
/* Returns the entries, sorted, and leaves @tally empty. */
entry_list tally_take(struct tally *tally);
void tally_clear(struct tally *tally);

static inline void entry_key_coarsen(struct entry_key *key, uint32_t dropped_labels)
{
	if (dropped_labels & LABEL_BIT(LABEL_CPU))
		key->cpu = 0;
	if (!(TALLY_THREAD_LABELS & ~dropped_labels))
		key->thread = 0;
}
