/* A hash map with keys and values of fixed size, both stored in the map.
 *
 * Keys are compared as bytes, so they must have no padding. A pointer to a value holds until the
 * next map_put(); removing entries, also inside map_foreach(), moves nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
	size_t key_size, value_size;
	size_t count;
	size_t capacity, occupied;
	uint8_t *tags;
	char *slots;
};

#define MAP_OF(key_type, value_type)                                                               \
	((struct map){ .key_size = sizeof(key_type), .value_size = sizeof(value_type) })

/* Declares @value as a pointer to each value in turn, in no particular order. */
#define map_foreach(type, value, map)                                                              \
	for (type * (value) = map_next(map, NULL); (value); (value) = map_next(map, value))

/* Returns the value of @key, or NULL. */
void *map_get(const struct map *map, const void *key);
/* Returns the value of @key, which starts as zeroes if it is new. @added may be NULL. */
void *map_put(struct map *map, const void *key, bool *added) __attribute__((returns_nonnull));
void map_remove(struct map *map, const void *key);
/* Returns the key that belongs to a value in @map. */
const void *map_key(const struct map *map, const void *value);
void *map_next(const struct map *map, const void *value);
/* Gives memory back if most entries have been removed. Moves the values, as map_put() does. */
void map_shrink(struct map *map);
size_t map_size_bytes(const struct map *map);
/* Frees the entries and leaves an empty map that can be used again. */
void map_clear(struct map *map);

/* For maps whose values are pointers: returns the pointer itself, or NULL. */
static inline void *map_get_pointer(const struct map *map, const void *key)
{
	void **value = map_get(map, key);

	return value ? *value : NULL;
}

static inline void map_put_pointer(struct map *map, const void *key, void *pointer)
{
	*(void **)map_put(map, key, NULL) = pointer;
}
