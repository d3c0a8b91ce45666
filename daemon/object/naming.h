/* A batch of places in one file, and what is known of them so far. Sources of names fill it in the
 * worker; it then crosses to the daemon, which checks it. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"
#include "object/info.h"

enum {
	NAMING_MAX_DEPTH = 128, /* lines of one place */
	NAMING_MAX_STRING_BYTES = 4096,
};

struct naming_place {
	uint64_t address, function_start;
	uint32_t first_line;
	uint16_t line_count;
	uint16_t is_loaded; /* else the address is merely the offset */
};

struct naming_line {
	uint32_t name, system_name, file; /* offsets in the strings */
	uint32_t line, start_line;
};

/* All zeroes is an empty batch. */
struct naming {
	/* The places that a source is asked about, as ascending virtual addresses. */
	uint64_t *addresses;
	size_t count;

	size_t *selected; /* their indexes among the places */
	ARRAY(struct naming_place) places;
	ARRAY(struct naming_line) lines;
	struct buffer strings;
	struct map string_offsets;
};

#define auto_naming __attribute__((cleanup(naming_clear))) struct naming

enum naming_selection {
	NAMING_WITHOUT_NAME,
	NAMING_WITHOUT_LINE,
};

/* Sets the addresses to ask about, and returns their count. */
size_t naming_select(struct naming *naming, enum naming_selection selection);

/* Both return the index of the first ascending address that is not below @address, or the count. */
size_t addresses_first_from(const uint64_t *addresses, size_t count, uint64_t address);

static inline size_t naming_first_from(const struct naming *naming, uint64_t address)
{
	return addresses_first_from(naming->addresses, naming->count, address);
}

static inline struct naming_place *naming_place(const struct naming *naming, size_t index)
{
	return &naming->places.items[naming->selected[index]];
}

/* Gives naming->addresses[@index] its @lines, innermost first, in place of any it had. The strings
 * are copied. A NULL name is demangled from the system name, and a NULL file is "". */
void naming_set(struct naming *naming, size_t index, const struct object_line *lines, size_t count);

void naming_encode(const struct naming *naming, struct buffer *out);
/* Fills the empty @naming from bytes that nobody vouches for. Afterwards every index is in range
 * and every string is printable UTF-8 of bounded length. Returns 0 or -EBADMSG. */
int naming_decode(struct naming *naming, const void *bytes, size_t size, size_t place_count);
/* Makes each of the NUL-terminated @strings printable, since names end up in terminals, JSON and
 * protocol buffers. Returns false if one is too long or has no end. */
bool naming_clean_strings(struct buffer *strings);

struct object_names *naming_export(const struct naming *naming);
void naming_clear(struct naming *naming);
