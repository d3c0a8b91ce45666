#include "collector/relay/unstored.h"

#include <malloc.h>
#include <sys/param.h>

enum {
	MAX_WINDOWS = 1024,
	/* While all is well there are no more than these, and requests want them as they are. */
	SPARED_WINDOWS = 3,
	/* Less than this is left to the collector, which trims the heap after each window. */
	TRIMMED_BYTES = 1 << 20,
};

void unstored_clear(struct unstored *unstored)
{
	segments_free(&unstored->windows);
}

void unstored_add(struct unstored *unstored, struct segment window)
{
	unstored->newest_ns = window.to_ns;
	array_push(&unstored->windows, window);
}

/* Joins the shortest pair of those that end after @after_ns. */
static bool join_one_pair(struct unstored *unstored, uint64_t after_ns)
{
	segment_list *windows = &unstored->windows;
	struct segment *chosen = NULL;

	for (size_t i = 0; i + 1 + SPARED_WINDOWS < windows->count; i++) {
		struct segment *first = &windows->items[i];

		if (first->to_ns <= after_ns || first->to_ns == unstored->sent_ns)
			continue;
		if (!chosen || first[1].to_ns - first->from_ns < chosen[1].to_ns - chosen->from_ns)
			chosen = first;
	}
	if (!chosen)
		return false;
	segment_absorb(chosen, chosen + 1);
	array_remove(windows, chosen + 1 - windows->items, 1);
	return true;
}

void unstored_shrink(struct unstored *unstored, size_t limit_bytes)
{
	segment_list *windows = &unstored->windows;

	if (windows->count <= SPARED_WINDOWS)
		return;
	/* A server may store one of two windows that it was sent, and die. So those stay apart for
	 * as long as can be, and lose detail instead. */
	while (segments_size_bytes(windows) > limit_bytes &&
	       join_one_pair(unstored, unstored->sent_ns))
		continue;
	while (windows->count > MAX_WINDOWS && join_one_pair(unstored, windows->items->to_ns))
		continue;
	segments_shed(&(segment_list){ windows->items, windows->count - SPARED_WINDOWS, 0 },
		      limit_bytes);
}

const struct segment *unstored_take_next(struct unstored *unstored)
{
	array_foreach(window, &unstored->windows)
		if (window->to_ns > unstored->sent_ns) {
			unstored->sent_ns = window->to_ns;
			return window;
		}
	return NULL;
}

static size_t drop_oldest(struct unstored *unstored)
{
	scoped(profile) *profile = unstored->windows.items->profile;

	array_remove(&unstored->windows, 0, 1);
	return profile_size_bytes(profile);
}

void unstored_confirm(struct unstored *unstored, uint64_t stored_ns)
{
	size_t freed_bytes = 0;

	unstored->stored_ns = MAX(unstored->stored_ns, MIN(stored_ns, unstored->sent_ns));
	while (unstored->windows.count && unstored->windows.items->to_ns <= unstored->stored_ns)
		freed_bytes += drop_oldest(unstored);
	if (freed_bytes >= TRIMMED_BYTES)
		malloc_trim(0);
}

void unstored_rewind(struct unstored *unstored, uint64_t stored_ns)
{
	unstored_confirm(unstored, stored_ns);
	/* A server that dies just as its disk recovers from hours of failing can leave a part of
	 * joined windows stored. A reply can tell of a gap, but not of time that counts twice. */
	if (unstored->windows.count && unstored->windows.items->from_ns < unstored->stored_ns)
		drop_oldest(unstored);
	unstored->sent_ns = unstored->stored_ns;
}
