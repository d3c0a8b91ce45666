#include "collector/kernel/timeline.h"

void timeline_add(struct timeline *timeline, struct record *record)
{
	array_push(&timeline->entries, (struct timeline_entry){ record, timeline->arrivals++ });
}

static int compare_entries(const void *left, const void *right)
{
	const struct timeline_entry *a = left, *b = right;

	return compare_numbers(a->record->time_ns, b->record->time_ns)
		       ?: compare_numbers(a->arrival, b->arrival);
}

void timeline_replay(struct timeline *timeline, uint64_t until_ns,
		     void (*handle)(void *context, const struct record *record), void *context)
{
	size_t count = 0;

	array_sort(&timeline->entries, compare_entries);
	array_foreach(entry, &timeline->entries) {
		if (entry->record->time_ns > until_ns)
			break;
		handle(context, entry->record);
		free(entry->record);
		count++;
	}
	array_remove(&timeline->entries, 0, count);
	/* A sweep or a burst should not set its size for good. */
	if (!timeline->entries.count)
		array_free(&timeline->entries);
}

void timeline_clear(struct timeline *timeline)
{
	array_foreach(entry, &timeline->entries)
		free(entry->record);
	array_free(&timeline->entries);
}
