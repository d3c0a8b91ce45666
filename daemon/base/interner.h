/* Stores each distinct string of bytes once, under an ID that counts from 1.
 *
 * Contents are aligned for any integer. A pointer to them holds until the next interner_add(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"

struct interner {
	struct buffer contents;
	ARRAY(size_t) ends; /* each entry starts at the first aligned offset past the one before */
	struct map ids;     /* by hash; the next interner_add() fills in what it lacks */
};

#define INTERNER_EMPTY ((struct interner){ .ids = MAP_OF(uint64_t, uint32_t) })

uint32_t interner_add(struct interner *interner, const void *data, size_t size);
/* @id must exist. @size may be NULL. */
const void *interner_get(const struct interner *interner, uint32_t id, size_t *size);
size_t interner_size_bytes(const struct interner *interner);
/* Frees the entries and leaves an empty interner. */
void interner_clear(struct interner *interner);

/* This is also the highest ID. */
static inline uint32_t interner_count(const struct interner *interner)
{
	return (uint32_t)interner->ends.count;
}
