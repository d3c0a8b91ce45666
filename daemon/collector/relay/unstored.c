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

/* Joins the shortest pair. The oldest window stays apart, since a server may have stored it and
 * died before it could say so. */
static bool join_one_pair(struct unstored *unstored)
{
	segment_list *windows = &unstored->windows;
	struct segment *chosen = NULL;

	for (size_t i = 1; i + 1 + SPARED_WINDOWS < windows->count; i++) {
		struct segment *first = &windows->items[i];

		if (first->to_ns == unstored->sent_ns)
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
	while (windows->count > MAX_WINDOWS || segments_size_bytes(windows) > limit_bytes)
		if (!join_one_pair(unstored))
			break;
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
	/* A server that dies as its disk recovers can leave a part of joined windows stored. They
	 * cannot be divided again, and a gap is shown where time that counts twice is not. */
	if (unstored->windows.count && unstored->windows.items->from_ns < unstored->stored_ns)
		drop_oldest(unstored);
	unstored->sent_ns = unstored->stored_ns;
}
