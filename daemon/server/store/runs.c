#include "server/store/runs.h"

entry_list runs_extract(const struct runs *runs, entry_list *waiting, uint64_t duration_ns)
{
	const struct run *old = runs->list.items;
	entry_list changes = { 0 };
	size_t kept = 0, at = 0, count = runs->list.count;

	array_foreach(entry, waiting) {
		if (entry->count || !entry->weight || !duration_ns || entry->weight % duration_ns) {
			waiting->items[kept++] = *entry;
			continue;
		}

		uint64_t threads = entry->weight / duration_ns, before = 0;

		for (; at < count && entry_compare(&old[at], entry) < 0; at++)
			array_push(&changes, (struct entry){ .key = old[at].key });
		if (at < count && entry_compare(&old[at], entry) == 0)
			before = old[at++].threads;
		if (threads != before)
			array_push(&changes, (struct entry){ .key = entry->key, .count = threads });
	}
	for (; at < count; at++)
		array_push(&changes, (struct entry){ .key = old[at].key });
	waiting->count = kept;
	return changes;
}

static void credit(const struct runs *runs, struct run *run, entry_list *credits)
{
	uint64_t weight = run->threads * (runs->clock_ns - run->since_ns);

	if (run->since_ns < runs->clock_ns)
		array_push(credits, (struct entry){ .key = run->key, .weight = weight });
	run->since_ns = runs->clock_ns;
}

void runs_apply(struct runs *runs, const entry_list *changes, entry_list *credits)
{
	if (!changes->count)
		return;

	__auto_type before = runs->list;
	size_t at = 0;

	runs->list = runs->spare;
	runs->spare = before;
	runs->list.count = 0;

	struct run *next = array_extend(&runs->list, before.count + changes->count);

	array_foreach(change, changes) {
		while (at < before.count && entry_compare(&before.items[at], change) < 0)
			*next++ = before.items[at++];
		if (at < before.count && entry_compare(&before.items[at], change) == 0)
			credit(runs, &before.items[at++], credits);
		if (change->count)
			*next++ = (struct run){ change->key, change->count, runs->clock_ns };
	}
	while (at < before.count)
		*next++ = before.items[at++];
	runs->list.count = next - runs->list.items;
}

void runs_credit(struct runs *runs, entry_list *credits)
{
	array_foreach(run, &runs->list)
		credit(runs, run, credits);
}

void runs_copy(struct runs *into, const struct runs *from)
{
	into->list.count = 0;
	into->clock_ns = from->clock_ns;
	array_foreach(run, &from->list)
		array_push(&into->list, *run);
}

void runs_clear(struct runs *runs)
{
	array_free(&runs->list);
	array_free(&runs->spare);
	runs->clock_ns = 0;
}
