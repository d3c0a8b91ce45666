#include "object/naming.h"

#include <errno.h>
#include <glib.h>
#include <xxhash.h>

#include "base/text.h"
#include "object/demangle.h"

/* The places, the lines and the strings follow in this order. */
struct encoding {
	uint32_t line_count, string_bytes;
};

static int compare_places(const void *a, const void *b, void *context)
{
	const struct naming_place *places = context;

	return compare_numbers(places[*(const size_t *)a].address,
			       places[*(const size_t *)b].address);
}

size_t naming_select(struct naming *naming, enum naming_selection selection)
{
	naming->selected = xrealloc(naming->selected, naming->places.count, sizeof(size_t));
	naming->addresses = xrealloc(naming->addresses, naming->places.count, sizeof(uint64_t));
	naming->count = 0;
	array_foreach(place, &naming->places) {
		bool is_wanted =
			!place->line_count || (selection == NAMING_WITHOUT_LINE &&
					       !naming->lines.items[place->first_line].line);

		if (place->is_loaded && is_wanted)
			naming->selected[naming->count++] = place - naming->places.items;
	}
	qsort_r(naming->selected, naming->count, sizeof(size_t), compare_places,
		naming->places.items);
	for (size_t i = 0; i < naming->count; i++)
		naming->addresses[i] = naming_place(naming, i)->address;
	return naming->count;
}

size_t addresses_first_from(const uint64_t *addresses, size_t count, uint64_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Stores @text, or its demangled form, once. Returns its offset. */
static uint32_t intern(struct naming *naming, const char *text, bool is_mangled)
{
	XXH128_hash_t key = XXH3_128bits_withSeed(text, strlen(text), is_mangled);
	bool is_new;

	if (!naming->string_offsets.key_size)
		naming->string_offsets = MAP_OF(XXH128_hash_t, uint32_t);

	uint32_t *offset = map_put(&naming->string_offsets, &key, &is_new);

	if (is_new) {
		auto_free char *readable = is_mangled ? demangle(text) : NULL;
		auto_free char *fitted = text_fit(readable ?: text, NAMING_MAX_STRING_BYTES);

		*offset = naming->strings.size;
		buffer_append(&naming->strings, fitted, strlen(fitted) + 1);
	}
	return *offset;
}

void naming_set(struct naming *naming, size_t index, const struct object_line *lines, size_t count)
{
	struct naming_place *place = naming_place(naming, index);
	size_t kept = MIN(count, NAMING_MAX_DEPTH);

	place->first_line = naming->lines.count;
	place->line_count = kept;
	for (size_t i = 0; i < kept; i++) {
		/* However deep the inlining, the real function stays. */
		const struct object_line *line = &lines[i + 1 < kept ? i : count - 1];
		struct naming_line *stored = array_extend(&naming->lines, 1);

		stored->name = intern(naming, line->name ?: line->system_name, !line->name);
		stored->system_name = intern(naming, line->system_name ?: line->name, false);
		stored->file = intern(naming, line->file ?: "", false);
		stored->line = line->line;
		stored->start_line = line->start_line;
	}
}

void naming_encode(const struct naming *naming, struct buffer *out)
{
	struct encoding sizes = { naming->lines.count, naming->strings.size };

	buffer_append(out, &sizes, sizeof(sizes));
	buffer_append(out, naming->places.items,
		      naming->places.count * sizeof(struct naming_place));
	buffer_append(out, naming->lines.items, naming->lines.count * sizeof(struct naming_line));
	buffer_append(out, naming->strings.data, naming->strings.size);
}

/* Returns the length of the printable UTF-8 character at @text, or 0. */
static size_t printable_length(const char *text)
{
	gunichar character = g_utf8_get_char_validated(text, -1);

	if (!g_unichar_validate(character) || g_unichar_iscntrl(character))
		return 0;
	return g_utf8_next_char(text) - text;
}

bool naming_clean_strings(struct buffer *strings)
{
	if (strings->size && strings->data[strings->size - 1])
		return false;
	for (size_t at = 0; at < strings->size; at++) {
		if (strlen(strings->data + at) > NAMING_MAX_STRING_BYTES)
			return false;
		while (strings->data[at]) {
			size_t length = printable_length(strings->data + at);

			if (!length)
				strings->data[at] = '?';
			at += length ?: 1;
		}
	}
	return true;
}

static bool starts_string(const struct buffer *strings, uint32_t offset)
{
	return offset < strings->size && (offset == 0 || !strings->data[offset - 1]);
}

static bool is_consistent(const struct naming *naming)
{
	const struct buffer *strings = &naming->strings;

	array_foreach(place, &naming->places)
		if (place->line_count > NAMING_MAX_DEPTH ||
		    (uint64_t)place->first_line + place->line_count > naming->lines.count ||
		    place->function_start > place->address)
			return false;
	array_foreach(line, &naming->lines)
		if (!starts_string(strings, line->name) || !strings->data[line->name] ||
		    !starts_string(strings, line->system_name) ||
		    !starts_string(strings, line->file))
			return false;
	return true;
}

int naming_decode(struct naming *naming, const void *bytes, size_t size, size_t place_count)
{
	struct encoding sizes;

	if (size < sizeof(sizes))
		return -EBADMSG;
	memcpy(&sizes, bytes, sizeof(sizes));

	const char *places = (const char *)bytes + sizeof(sizes);
	size_t place_bytes = place_count * sizeof(struct naming_place);
	size_t line_bytes = sizes.line_count * sizeof(struct naming_line);

	if (size != sizeof(sizes) + place_bytes + line_bytes + sizes.string_bytes)
		return -EBADMSG;
	if (place_count)
		memcpy(array_extend(&naming->places, place_count), places, place_bytes);
	if (sizes.line_count)
		memcpy(array_extend(&naming->lines, sizes.line_count), places + place_bytes,
		       line_bytes);
	buffer_append(&naming->strings, places + place_bytes + line_bytes, sizes.string_bytes);
	if (naming_clean_strings(&naming->strings) && is_consistent(naming))
		return 0;
	naming_clear(naming);
	return -EBADMSG;
}

struct object_names *naming_export(const struct naming *naming)
{
	struct object_names *names = xcalloc(1, sizeof(*names));
	char *strings = xmemdup(naming->strings.data, naming->strings.size);
	struct object_line *next = xcalloc(naming->lines.count, sizeof(*next));

	names->strings = strings;
	names->lines = next;
	names->places = xcalloc(naming->places.count, sizeof(*names->places));
	array_foreach(line, &naming->lines)
		*next++ =
			(struct object_line){ strings + line->name, strings + line->system_name,
					      strings + line->file, line->line, line->start_line };
	array_foreach(place, &naming->places)
		names->places[names->count++] =
			(struct object_place){ place->address, place->function_start,
					       names->lines + place->first_line,
					       place->line_count };
	return names;
}

void naming_clear(struct naming *naming)
{
	free(naming->addresses);
	free(naming->selected);
	array_free(&naming->places);
	array_free(&naming->lines);
	buffer_clear(&naming->strings);
	map_clear(&naming->string_offsets);
	*naming = (struct naming){ 0 };
}

void object_names_free(struct object_names *names)
{
	if (!names)
		return;
	free(names->places);
	free(names->lines);
	free(names->strings);
	buffer_clear(&names->lines_request);
	free(names);
}
