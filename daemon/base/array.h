/* A growable array of any type. All zeroes is an empty array; growing moves the items. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define array_item_size(array) sizeof(__typeof__(*(array)->items))

/* Adds @extra zeroed items and returns the first of them. */
#define array_extend(array, extra)                                                                 \
	({                                                                                         \
		size_t extra_ = (extra), at_ = (array)->count;                                     \
		(array)->items = array_make_room((array)->items, &(array)->capacity, at_, extra_,  \
						 array_item_size(array));                          \
		(array)->count += extra_;                                                          \
		&(array)->items[at_];                                                              \
	})

#define array_push(array, ...)                                                                     \
	({                                                                                         \
		__typeof__(*(array)->items) item_ = (__VA_ARGS__);                                 \
		*array_extend(array, 1) = item_;                                                   \
	})

/* Removes @removed items at @index and keeps the order of the rest. */
#define array_remove(array, index, removed)                                                        \
	array_close_gap((array)->items, &(array)->count, index, removed, array_item_size(array))

#define array_sort(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count, array_item_size(array), compare)   \
			: (void)0)

#define array_free(array) (free((array)->items), memset(array, 0, sizeof(*(array))))

/* Declares @item as a pointer to each item in turn. The array must not change meanwhile. */
#define array_foreach(item, array)                                                                 \
	for (__auto_type item = (array)->items;                                                    \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

/* Orders two numbers for qsort(). */
#define compare_numbers(a, b) (((a) > (b)) - ((a) < (b)))

void *array_make_room(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size)
	__attribute__((returns_nonnull));
void array_close_gap(void *items, size_t *count, size_t index, size_t removed, size_t item_size);
