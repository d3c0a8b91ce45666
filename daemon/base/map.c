#include "base/map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/alloc.h"

/* Linear probing. A slot's tag is one of these, or TAG_USED with seven bits of its key's hash. */
enum {
	TAG_EMPTY,
	TAG_REMOVED,
	TAG_USED = 0x80
};

static size_t value_offset(const struct map *map)
{
	return roundup(map->key_size, sizeof(uint64_t));
}

static size_t slot_size(const struct map *map)
{
	return value_offset(map) + roundup(map->value_size, sizeof(uint64_t));
}

static char *slot_at(const struct map *map, size_t index)
{
	return map->slots + index * slot_size(map);
}

/* Returns the slot that holds @key, or else the empty one where it belongs. */
static size_t probe(const struct map *map, const void *key, uint8_t *tag)
{
	uint64_t hash = XXH3_64bits(key, map->key_size);
	size_t mask = map->capacity - 1, index = hash & mask;

	*tag = TAG_USED | hash >> 57;
	while (map->tags[index] != TAG_EMPTY &&
	       (map->tags[index] != *tag || memcmp(slot_at(map, index), key, map->key_size) != 0))
		index = (index + 1) & mask;
	return index;
}

/* Sized by the live entries, so that a map shrinks again once a burst has been removed. */
static void rebuild(struct map *map)
{
	struct map old = *map;

	for (map->capacity = 8; map->capacity < 2 * map->count;)
		map->capacity *= 2;
	map->occupied = map->count;
	map->tags = xcalloc(map->capacity, 1);
	map->slots = xcalloc(map->capacity, slot_size(map));
	for (size_t i = 0; i < old.capacity; i++) {
		uint8_t tag;

		if (!(old.tags[i] & TAG_USED))
			continue;

		size_t index = probe(map, slot_at(&old, i), &tag);

		map->tags[index] = tag;
		memcpy(slot_at(map, index), slot_at(&old, i), slot_size(map));
	}
	map_clear(&old);
}

void *map_get(const struct map *map, const void *key)
{
	uint8_t tag;

	if (!map->count)
		return NULL;

	size_t index = probe(map, key, &tag);

	return map->tags[index] == TAG_EMPTY ? NULL : slot_at(map, index) + value_offset(map);
}

void *map_put(struct map *map, const void *key, bool *added)
{
	uint8_t tag;

	if (4 * map->occupied >= 3 * map->capacity)
		rebuild(map);

	size_t index = probe(map, key, &tag);
	bool is_new = map->tags[index] == TAG_EMPTY;

	if (is_new) {
		map->tags[index] = tag;
		map->count++;
		map->occupied++;
		memcpy(slot_at(map, index), key, map->key_size);
	}
	if (added)
		*added = is_new;
	return slot_at(map, index) + value_offset(map);
}

void map_remove(struct map *map, const void *key)
{
	uint8_t tag;

	if (!map->count)
		return;

	size_t index = probe(map, key, &tag);

	if (map->tags[index] != TAG_EMPTY) {
		map->tags[index] = TAG_REMOVED;
		map->count--;
	}
}

const void *map_key(const struct map *map, const void *value)
{
	return (const char *)value - value_offset(map);
}

void *map_next(const struct map *map, const void *value)
{
	size_t index = value ? (size_t)((const char *)value - map->slots) / slot_size(map) + 1 : 0;

	for (; index < map->capacity; index++)
		if (map->tags[index] & TAG_USED)
			return slot_at(map, index) + value_offset(map);
	return NULL;
}

void map_shrink(struct map *map)
{
	if (map->capacity > 8 * (map->count + 1))
		rebuild(map);
}

size_t map_size_bytes(const struct map *map)
{
	return map->capacity * (slot_size(map) + 1);
}

void map_clear(struct map *map)
{
	free(map->tags);
	free(map->slots);
	*map = (struct map){ .key_size = map->key_size, .value_size = map->value_size };
}
