#include "server/store/names.h"

#include <xxhash.h>

#include "profile/labels.h"

/* In a stream, each record follows one number that holds its size and its table. */
enum {
	TABLE_BITS = 4
};

/* The fields that every record of a table has, then those that repeat. A text has neither. */
static const struct layout {
	enum names_stream stream;
	size_t fixed, repeated;
	enum names_table fields[6];
} layouts[NAMES_TABLES] = {
	[NAMES_TEXTS] = { .stream = STREAM_LABELS },
	[NAMES_LABELS] = { STREAM_LABELS,
			   LABELS_FIXED_FIELDS,
			   LABELS_REPEATED_FIELDS,
			   { NAMES_NUMBER, NAMES_TEXTS, NAMES_TEXTS, NAMES_NUMBER } },
	[NAMES_THREADS] = { STREAM_LABELS, 2, 0, { NAMES_NUMBER, NAMES_TEXTS } },
	[NAMES_STRINGS] = { .stream = STREAM_FRAMES },
	[NAMES_MODULES] = { STREAM_FRAMES,
			    MODULE_FIXED_FIELDS,
			    1,
			    { NAMES_STRINGS, NAMES_STRINGS, NAMES_STRINGS } },
	[NAMES_FUNCTIONS] = { STREAM_FRAMES,
			      4,
			      0,
			      { NAMES_STRINGS, NAMES_STRINGS, NAMES_STRINGS, NAMES_NUMBER } },
	[NAMES_LOCATIONS] = { STREAM_FRAMES,
			      LOCATION_FIXED_FIELDS,
			      LOCATION_REPEATED_FIELDS,
			      { NAMES_NUMBER, NAMES_MODULES, NAMES_NUMBER, NAMES_NUMBER,
				NAMES_FUNCTIONS, NAMES_NUMBER } },
	[NAMES_STACKS] = { STREAM_FRAMES, 0, 1, { NAMES_LOCATIONS } },
	[NAMES_SITES] = { STREAM_FRAMES, 2, 0, { NAMES_LABELS, NAMES_STACKS } },
};

/* Returns where the ID of the record with these contents belongs. It is 0 for a new one, whose
 * bytes the caller appends. */
static uint32_t *find(struct names *names, enum names_table table, const void *contents,
		      size_t size)
{
	/* The table is no seed, since XXH3 lets a small seed cancel a small change of the input. */
	uint64_t hash = XXH3_64bits(contents, size) + table;

	return map_put(&names->ids, &hash, NULL);
}

static uint32_t append(struct names *names, enum names_table table, const void *bytes, size_t size)
{
	struct buffer *stream = &names->streams[layouts[table].stream];

	array_push(&names->offsets[table], (uint32_t)stream->size);
	wire_put(stream, size << TABLE_BITS | table);
	buffer_append(stream, bytes, size);
	return names_count(names, table);
}

uint32_t names_add(struct names *names, enum names_table table, const uint64_t *fields,
		   size_t count)
{
	uint32_t *id = find(names, table, fields, count * sizeof(*fields));
	auto_buffer bytes = { 0 };

	if (*id)
		return *id;
	for (size_t i = 0; i < count; i++)
		wire_put(&bytes, fields[i]);
	return *id = append(names, table, bytes.data ?: "", bytes.size);
}

uint32_t names_add_text(struct names *names, enum names_table table, const char *text)
{
	size_t size = strlen(text) + 1;

	if (!*text)
		return 0;

	uint32_t *id = find(names, table, text, size);

	return *id ?: (*id = append(names, table, text, size));
}

static struct wire bytes_of(const struct names *names, enum names_table table, uint32_t id)
{
	const struct buffer *stream = &names->streams[layouts[table].stream];
	uint32_t offset = names->offsets[table].items[id - 1];
	struct wire rest = wire_over(stream->data + offset, stream->size - offset);

	return wire_take(&rest, wire_get(&rest) >> TABLE_BITS);
}

enum names_table names_field_table(enum names_table table, size_t field)
{
	const struct layout *layout = &layouts[table];

	return layout->fields[field < layout->fixed + layout->repeated
				      ? field
				      : layout->fixed + (field - layout->fixed) % layout->repeated];
}

static bool decode(const struct names *names, const struct layout *layout, struct wire bytes,
		   struct names_record *record)
{
	size_t width = layout->fixed + layout->repeated, field = 0;

	for (record->count = 0; wire_left(&bytes); field++) {
		if (field == width)
			field = layout->fixed;
		if (field == width || record->count == NAMES_MAX_FIELDS)
			return false;

		uint64_t value = record->fields[record->count++] = wire_get(&bytes);

		if (layout->fields[field] && value > names_count(names, layout->fields[field]))
			return false;
	}
	return !bytes.is_broken && (field == layout->fixed || field == width);
}

void names_get(struct names *names, enum names_table table, uint32_t id,
	       struct names_record *record)
{
	const struct layout *layout = &layouts[table];

	if (id && decode(names, layout, bytes_of(names, table, id), record))
		return;
	names->is_damaged |= id != 0;
	record->count = layout->fixed;
	memset(record->fields, 0, layout->fixed * sizeof(*record->fields));
}

const char *names_get_text(struct names *names, enum names_table table, uint32_t id)
{
	if (!id)
		return "";

	struct wire bytes = bytes_of(names, table, id);

	if (wire_left(&bytes) && !bytes.end[-1])
		return (const char *)bytes.at;
	names->is_damaged = true;
	return "";
}

int names_label_key(struct names *names, uint32_t text)
{
	return label_find(names_get_text(names, NAMES_TEXTS, text));
}

uint32_t names_site_labels(struct names *names, uint32_t site)
{
	struct names_record record = { 0 };

	names_get(names, NAMES_SITES, site, &record);
	return (uint32_t)record.fields[0];
}

void names_save(struct names *names, enum names_stream stream, struct buffer *packed)
{
	if (names->saved_bytes[stream] < names->streams[stream].size)
		wire_pack(&names->streams[stream], names->saved_bytes[stream], packed);
	names->saved_bytes[stream] = names->streams[stream].size;
}

bool names_load(struct names *names, enum names_stream stream, struct wire packed)
{
	struct buffer *text = &names->streams[stream];
	size_t from = text->size;

	if (!wire_unpack(packed, text))
		return false;
	for (struct wire rest = wire_over(text->data + from, text->size - from);
	     wire_left(&rest);) {
		uint32_t offset = (uint32_t)(text->size - wire_left(&rest));
		uint64_t heading = wire_get(&rest), table = heading & ((1 << TABLE_BITS) - 1);

		wire_take(&rest, heading >> TABLE_BITS);
		if (rest.is_broken || !table || table >= NAMES_TABLES ||
		    layouts[table].stream != stream)
			return false;
		array_push(&names->offsets[table], offset);
	}
	return true;
}

static void cut_stream(struct names *names, enum names_stream stream, uint32_t size_bytes)
{
	names->streams[stream].size = size_bytes;
	for (int table = NAMES_TEXTS; table < NAMES_TABLES; table++)
		while (layouts[table].stream == stream && names_count(names, table) &&
		       names->offsets[table].items[names_count(names, table) - 1] >= size_bytes)
			names->offsets[table].count--;
}

/* A record is added after those that it refers to. */
static bool refers_back(const struct names *names, enum names_table table, uint32_t id)
{
	const struct layout *layout = &layouts[table];
	uint32_t offset = names->offsets[table].items[id - 1];
	struct names_record record;

	if (!decode(names, layout, bytes_of(names, table, id), &record))
		return false;
	for (size_t field = 0; field < record.count; field++) {
		enum names_table target = names_field_table(table, field);
		uint64_t value = record.fields[field];

		if (target && value && layouts[target].stream == layout->stream &&
		    names->offsets[target].items[value - 1] > offset)
			return false;
	}
	return true;
}

bool names_trim(struct names *names)
{
	/* Windows refer to these. Each piece of a stream ends with one. */
	static const enum names_table tables[] = { NAMES_LABELS, NAMES_THREADS, NAMES_SITES };
	bool has_trimmed = false;

	for (const enum names_table *table = tables; table < tables + COUNT_OF(tables); table++)
		for (uint32_t id = 1; id <= names_count(names, *table); id++)
			if (!refers_back(names, *table, id)) {
				cut_stream(names, layouts[*table].stream,
					   names->offsets[*table].items[id - 1]);
				has_trimmed = true;
			}
	return has_trimmed;
}

size_t names_size_bytes(const struct names *names)
{
	size_t size = map_size_bytes(&names->ids);

	for (int stream = 0; stream < NAMES_STREAMS; stream++)
		size += names->streams[stream].size;
	for (int table = 0; table < NAMES_TABLES; table++)
		size += names_count(names, table) * sizeof(uint32_t);
	return size;
}

void names_clear(struct names *names)
{
	for (int stream = 0; stream < NAMES_STREAMS; stream++)
		buffer_clear(&names->streams[stream]);
	for (int table = 0; table < NAMES_TABLES; table++)
		array_free(&names->offsets[table]);
	map_clear(&names->ids);
	*names = NAMES_EMPTY;
}
