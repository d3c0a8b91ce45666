#include "base/array.h"

#include <sys/param.h>

#include "base/alloc.h"

void *array_make_room(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
	size_t needed;

	if (__builtin_add_overflow(count, extra, &needed))
		abort();
	if (!items || needed > *capacity) {
		*capacity = MAX(needed, *capacity + *capacity / 2 + 4);
		items = xrealloc(items, *capacity, item_size);
	}
	memset((char *)items + count * item_size, 0, extra * item_size);
	return items;
}

void array_close_gap(void *items, size_t *count, size_t index, size_t removed, size_t item_size)
{
	if (!removed)
		return;

	char *gap = (char *)items + index * item_size;

	*count -= removed;
	memmove(gap, gap + removed * item_size, (*count - index) * item_size);
}
