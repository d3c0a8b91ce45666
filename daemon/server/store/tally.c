#include "server/store/tally.h"

#include <sys/param.h>

static uint32_t *place_of(struct tally *tally, const struct entry_key *key)
{
	if (key->thread | key->cpu | key->length_class) {
		if (!tally->places.key_size)
			tally->places = MAP_OF(struct entry_key, uint32_t);
		return map_put(&tally->places, key, NULL);
	}
	if (key->site >= tally->places_by_site.count)
		array_extend(&tally->places_by_site, key->site + 1 - tally->places_by_site.count);
	return &tally->places_by_site.items[key->site];
}

void tally_add(struct tally *tally, const struct entry *entry)
{
	uint32_t *place = place_of(tally, &entry->key);

	if (!*place) {
		array_push(&tally->entries, *entry);
		*place = (uint32_t)tally->entries.count;
		return;
	}

	struct entry *sum = &tally->entries.items[*place - 1];

	sum->count += entry->count;
	sum->weight += entry->weight;
	sum->longest_ns = MAX(sum->longest_ns, entry->longest_ns);
}

static entry_list take_unsorted(struct tally *tally)
{
	entry_list entries = tally->entries;

	tally->entries = (entry_list){ 0 };
	tally_clear(tally);
	return entries;
}

void tally_coarsen(struct tally *tally, uint32_t dropped_labels)
{
	entry_list entries = take_unsorted(tally);

	array_foreach(entry, &entries) {
		entry_key_coarsen(&entry->key, dropped_labels);
		tally_add(tally, entry);
	}
	array_free(&entries);
}

/* Sites are dense, so counting sorts by them, and leaves only short stretches to compare. */
entry_list tally_take(struct tally *tally)
{
	entry_list entries = take_unsorted(tally), sorted = { 0 };
	size_t last_site = 0;

	if (!entries.count)
		return entries;
	array_foreach(entry, &entries)
		last_site = MAX(last_site, entry->key.site);

	auto_free uint32_t *starts = xcalloc(last_site + 2, sizeof(*starts));

	array_foreach(entry, &entries)
		starts[entry->key.site + 1]++;
	for (size_t site = 1; site <= last_site; site++)
		starts[site] += starts[site - 1];
	array_extend(&sorted, entries.count);
	array_foreach(entry, &entries)
		sorted.items[starts[entry->key.site]++] = *entry;
	for (size_t site = 0, start = 0; site <= last_site; start = starts[site++])
		if (starts[site] - start > 1)
			qsort(sorted.items + start, starts[site] - start, sizeof(struct entry),
			      entry_compare);
	array_free(&entries);
	return sorted;
}

void tally_clear(struct tally *tally)
{
	array_free(&tally->entries);
	array_free(&tally->places_by_site);
	map_clear(&tally->places);
}
