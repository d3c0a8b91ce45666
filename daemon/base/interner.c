#include "base/interner.h"

#include <sys/param.h>
#include <xxhash.h>

static size_t start_of(const struct interner *interner, uint32_t id)
{
	return id == 1 ? 0 : roundup(interner->ends.items[id - 2], sizeof(uint64_t));
}

static uint32_t append(struct interner *interner, const void *data, size_t size)
{
	struct buffer *contents = &interner->contents;
	uint32_t id = interner_count(interner) + 1;

	buffer_extend(contents, start_of(interner, id) - contents->size);
	buffer_append(contents, data, size);
	array_push(&interner->ends, contents->size);
	return id;
}

/* Returns where the ID of @data belongs in the index. It is 0 there if it is new. */
static uint32_t *find_id(struct interner *interner, const void *data, size_t size)
{
	/* Contents whose hash is taken by others move on to their hash under the next seed. */
	for (uint64_t seed = 0;; seed++) {
		uint64_t hash = XXH3_64bits_withSeed(data, size, seed);
		uint32_t *id = map_put(&interner->ids, &hash, NULL);
		size_t known_size;

		if (!*id)
			return id;

		const void *known = interner_get(interner, *id, &known_size);

		if (known_size == size && (size == 0 || memcmp(known, data, size) == 0))
			return id;
	}
}

/* Entries that were copied in whole have no index yet. */
static void complete_index(struct interner *interner)
{
	for (uint32_t id = interner->ids.count + 1; id <= interner_count(interner); id++) {
		size_t size;
		const void *data = interner_get(interner, id, &size);

		*find_id(interner, data, size) = id;
	}
}

uint32_t interner_add(struct interner *interner, const void *data, size_t size)
{
	complete_index(interner);

	uint32_t *id = find_id(interner, data, size);

	if (!*id)
		*id = append(interner, data, size);
	return *id;
}

const void *interner_get(const struct interner *interner, uint32_t id, size_t *size)
{
	size_t start = start_of(interner, id);

	if (size)
		*size = interner->ends.items[id - 1] - start;
	return interner->contents.data + start;
}

size_t interner_size_bytes(const struct interner *interner)
{
	return interner->contents.capacity + interner->ends.capacity * sizeof(size_t) +
	       map_size_bytes(&interner->ids);
}

void interner_clear(struct interner *interner)
{
	buffer_clear(&interner->contents);
	array_free(&interner->ends);
	map_clear(&interner->ids);
}
