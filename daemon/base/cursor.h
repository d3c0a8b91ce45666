/* Reads little-endian values from bytes that nobody vouches for.
 *
 * A read past the end gives 0, empties the cursor and sets `failed`, so a parser can read a whole
 * record and check once. All zeroes is a cursor over nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	uint64_t address; /* of the next byte, in the program's memory */
	bool failed;
};

static inline struct cursor cursor_of_buffer(const struct buffer *buffer)
{
	return (struct cursor){ .at = (const uint8_t *)buffer->data, .left = buffer->size };
}

/* Splits off the next @size bytes. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = { cursor->at, size, cursor->address, cursor->failed };

	if (size > cursor->left)
		return *cursor = (struct cursor){ .failed = true };
	if (size)
		cursor->at += size;
	cursor->left -= size;
	cursor->address += size;
	return part;
}

/* Returns all that follows the first @offset bytes. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

/* @size is 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	struct cursor bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (bytes.left)
		memcpy(&value, bytes.at, size);
	return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	size_t unused_bits = 64 - 8 * size;

	return (int64_t)(cursor_unsigned(cursor, size) << unused_bits) >> unused_bits;
}

static inline uint64_t cursor_unsigned_at(struct cursor cursor, uint64_t offset, size_t size)
{
	cursor_take(&cursor, offset);
	return cursor_unsigned(&cursor, size);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_unsigned(cursor, 1);

		value |= (byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		return is_signed && byte & 0x40 ? value | ~0x7fULL << shift : value;
	}
	*cursor = (struct cursor){ .failed = true };
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* Returns "" for a string that has no end. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	struct cursor text = cursor_take(cursor, length + 1);

	return text.left ? (const char *)text.at : "";
}

/* Skips @size @bytes if they come next. */
static inline bool cursor_accept(struct cursor *cursor, const void *bytes, size_t size)
{
	if (size > cursor->left || memcmp(cursor->at, bytes, size) != 0)
		return false;
	cursor_take(cursor, size);
	return true;
}

#define cursor_accept_literal(cursor, bytes) cursor_accept(cursor, bytes, sizeof(bytes) - 1)
