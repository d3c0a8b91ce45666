/* How the store writes bytes: numbers of seven bits a byte, tables by column, and zstd frames with
 * checksums. Whatever is read may be damaged, and is checked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum {
	WIRE_MAX_COLUMNS = 12,
	WIRE_MAX_ROWS = 1 << 22,
	WIRE_MAX_BYTES = 256 << 20,
};

/* Bytes that are left to read. Reading past them gives zeroes and marks the wire as broken. */
struct wire {
	const uint8_t *at, *end;
	bool is_broken;
};

static inline struct wire wire_over(const void *data, size_t size)
{
	const uint8_t *at = data ?: "";

	return (struct wire){ at, at + size, false };
}

static inline size_t wire_left(const struct wire *wire)
{
	return wire->end - wire->at;
}

static inline uint64_t wire_get(struct wire *wire)
{
	uint64_t number = 0;

	/* Most numbers have one byte or two, in an order that no branch predictor can learn. */
	if (wire_left(wire) >= 2 && (wire->at[0] & wire->at[1]) < 0x80) {
		uint64_t has_second = wire->at[0] >> 7;

		number = (wire->at[0] & 0x7f) | ((uint64_t)wire->at[1] << 7 & -has_second);
		wire->at += 1 + has_second;
		return number;
	}
	for (unsigned shift = 0; wire->at < wire->end && shift < 64; shift += 7) {
		uint8_t byte = *wire->at++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	wire->is_broken = true;
	return 0;
}

/* A difference of either sign, as a small number, and back. */
static inline uint64_t wire_fold(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t wire_unfold(uint64_t folded)
{
	return folded >> 1 ^ -(folded & 1);
}

void wire_put(struct buffer *buffer, uint64_t number);
/* Splits off the next @size bytes. */
struct wire wire_take(struct wire *wire, uint64_t size);

/* Compresses what @text has from @from on, with the help of what comes before it. */
void wire_pack(const struct buffer *text, size_t from, struct buffer *packed);
/* Appends the contents of @packed to @text, which holds what came before them. */
bool wire_unpack(struct wire packed, struct buffer *text);

/* A table of numbers. All zeroes is empty. */
struct columns {
	struct buffer columns[WIRE_MAX_COLUMNS]; /* a column of zeroes stays empty */
	size_t rows;
};

void columns_add(struct columns *table, const uint64_t *row, size_t width);
/* Compresses @table, to nothing if it has no rows, and frees it. */
void columns_pack(struct columns *table, struct buffer *packed);

struct columns_reader {
	struct buffer text; /* the caller clears it */
	struct wire columns[WIRE_MAX_COLUMNS];
	bool is_present[WIRE_MAX_COLUMNS];
	size_t rows;
};

bool columns_open(struct columns_reader *reader, struct wire packed);
/* Whether every column has been read exactly to its end. */
bool columns_are_spent(const struct columns_reader *reader);

/* Makes @column read as zeroes, without the work of decoding it. */
static inline void columns_skip(struct columns_reader *reader, size_t column)
{
	reader->columns[column].at = reader->columns[column].end;
	reader->is_present[column] = false;
}

static inline uint64_t columns_get(struct columns_reader *reader, size_t column)
{
	return reader->is_present[column] ? wire_get(&reader->columns[column]) : 0;
}
