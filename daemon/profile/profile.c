#include "profile/profile.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/interner.h"
#include "base/text.h"

struct profile {
	struct profile_range range;
	struct interner tables[PROFILE_TABLES];
	ARRAY(struct profile_sample) samples;
	struct map sample_indexes;
	ARRAY(struct profile_stall) lists[PROFILE_LISTS];
	ARRAY(uint32_t) comments;
	struct buffer scratch;
};

struct sample_key {
	uint32_t stack, labels;
};

struct stored_location {
	struct profile_location location;
	struct profile_line lines[];
};

struct profile *profile_new(void)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	for (int table = 0; table < PROFILE_TABLES; table++)
		profile->tables[table] = INTERNER_EMPTY;
	profile->sample_indexes = MAP_OF(struct sample_key, size_t);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	for (int table = 0; table < PROFILE_TABLES; table++)
		interner_clear(&profile->tables[table]);
	array_free(&profile->samples);
	for (int list = 0; list < PROFILE_LISTS; list++)
		array_free(&profile->lists[list]);
	map_clear(&profile->sample_indexes);
	array_free(&profile->comments);
	buffer_clear(&profile->scratch);
	free(profile);
}

struct profile_range *profile_range(struct profile *profile)
{
	return &profile->range;
}

uint32_t profile_intern_string(struct profile *profile, const char *text)
{
	if (!text || !*text)
		return 0;

	auto_free char *valid = text_make_valid(text);

	return interner_add(&profile->tables[PROFILE_STRINGS], valid, strlen(valid) + 1);
}

uint32_t profile_intern_module(struct profile *profile, const struct profile_module *module)
{
	return interner_add(&profile->tables[PROFILE_MODULES], module, sizeof(*module));
}

uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function)
{
	return interner_add(&profile->tables[PROFILE_FUNCTIONS], function, sizeof(*function));
}

uint32_t profile_intern_location(struct profile *profile, const struct profile_location *location,
				 const struct profile_line *lines, size_t line_count)
{
	struct buffer *stored = &profile->scratch;

	stored->size = 0;
	buffer_append(stored, location, sizeof(*location));
	buffer_append(stored, lines, line_count * sizeof(*lines));
	return interner_add(&profile->tables[PROFILE_LOCATIONS], stored->data, stored->size);
}

uint32_t profile_intern_gap(struct profile *profile, const char *name)
{
	struct profile_function function = { .name = profile_intern_string(profile, name) };
	struct profile_line line = { .function = profile_intern_function(profile, &function) };

	return profile_intern_location(profile, &(struct profile_location){ 0 }, &line, 1);
}

uint32_t profile_intern_stack(struct profile *profile, const uint32_t *locations, size_t count)
{
	return interner_add(&profile->tables[PROFILE_STACKS], locations,
			    count * sizeof(*locations));
}

uint32_t profile_intern_labels(struct profile *profile, const struct label_set *labels)
{
	return interner_add(&profile->tables[PROFILE_LABEL_SETS], labels, sizeof(*labels));
}

void profile_add(struct profile *profile, uint32_t stack, const struct label_set *labels,
		 int64_t count, int64_t weight)
{
	struct profile_sample sample = { stack, profile_intern_labels(profile, labels), count,
					 weight, 0 };

	profile_add_sample(profile, &sample);
}

/* Those of an unpacked profile have no index yet. */
static void index_samples(struct profile *profile)
{
	for (size_t i = profile->sample_indexes.count; i < profile->samples.count; i++) {
		const struct profile_sample *sample = &profile->samples.items[i];
		struct sample_key key = { sample->stack, sample->labels };

		*(size_t *)map_put(&profile->sample_indexes, &key, NULL) = i;
	}
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	index_samples(profile);

	struct sample_key key = { sample->stack, sample->labels };
	bool is_new;
	size_t *index = map_put(&profile->sample_indexes, &key, &is_new);

	if (is_new) {
		*index = profile->samples.count;
		array_push(&profile->samples, *sample);
	} else {
		struct profile_sample *sum = &profile->samples.items[*index];

		sum->count += sample->count;
		sum->weight += sample->weight;
		sum->longest_ns = MAX(sum->longest_ns, sample->longest_ns);
	}
}

void profile_add_stall(struct profile *profile, enum profile_list list,
		       const struct profile_stall *stall)
{
	array_push(&profile->lists[list], *stall);
}

void profile_keep_stalls(struct profile *profile, enum profile_list list, const bool *keeps)
{
	struct profile_stall *stalls = profile->lists[list].items;
	size_t kept = 0;

	for (size_t i = 0; i < profile->lists[list].count; i++)
		if (keeps[i])
			stalls[kept++] = stalls[i];
	profile->lists[list].count = kept;
}

void profile_add_comment(struct profile *profile, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	/* pprof prints comments as they are, and they can hold the name of any user's file. */
	auto_free char *printable = text_format_printable(format, arguments);

	va_end(arguments);
	array_push(&profile->comments, profile_intern_string(profile, printable));
}

const struct profile_range *profile_get_range(const struct profile *profile)
{
	return &profile->range;
}

uint32_t profile_count(const struct profile *profile, enum profile_table table)
{
	return interner_count(&profile->tables[table]);
}

const char *profile_get_string(const struct profile *profile, uint32_t id)
{
	return id ? interner_get(&profile->tables[PROFILE_STRINGS], id, NULL) : "";
}

const struct profile_module *profile_get_module(const struct profile *profile, uint32_t id)
{
	return interner_get(&profile->tables[PROFILE_MODULES], id, NULL);
}

const struct profile_function *profile_get_function(const struct profile *profile, uint32_t id)
{
	return interner_get(&profile->tables[PROFILE_FUNCTIONS], id, NULL);
}

const struct profile_location *profile_get_location(const struct profile *profile, uint32_t id)
{
	return interner_get(&profile->tables[PROFILE_LOCATIONS], id, NULL);
}

const struct profile_line *profile_get_lines(const struct profile *profile, uint32_t location,
					     size_t *count)
{
	size_t size;
	const struct stored_location *stored =
		interner_get(&profile->tables[PROFILE_LOCATIONS], location, &size);

	*count = (size - sizeof(*stored)) / sizeof(stored->lines[0]);
	return stored->lines;
}

const uint32_t *profile_get_stack(const struct profile *profile, uint32_t id, size_t *count)
{
	size_t size;
	const uint32_t *locations = interner_get(&profile->tables[PROFILE_STACKS], id, &size);

	*count = size / sizeof(*locations);
	return locations;
}

const struct label_set *profile_get_labels(const struct profile *profile, uint32_t id)
{
	return interner_get(&profile->tables[PROFILE_LABEL_SETS], id, NULL);
}

bool profile_is_idle(const struct profile *profile, const struct label_set *labels)
{
	return strcmp(profile_get_string(profile, labels->values[LABEL_IDLE]), LABEL_TRUE) == 0;
}

const struct profile_sample *profile_get_samples(const struct profile *profile, size_t *count)
{
	*count = profile->samples.count;
	return profile->samples.items;
}

const struct profile_stall *profile_get_stalls(const struct profile *profile,
					       enum profile_list list, size_t *count)
{
	*count = profile->lists[list].count;
	return profile->lists[list].items;
}

const uint32_t *profile_get_comments(const struct profile *profile, size_t *count)
{
	*count = profile->comments.count;
	return profile->comments.items;
}

size_t profile_size_bytes(const struct profile *profile)
{
	size_t size = sizeof(*profile) + map_size_bytes(&profile->sample_indexes) +
		      profile->samples.capacity * sizeof(struct profile_sample);

	for (int table = 0; table < PROFILE_TABLES; table++)
		size += interner_size_bytes(&profile->tables[table]);
	for (int list = 0; list < PROFILE_LISTS; list++)
		size += profile->lists[list].capacity * sizeof(struct profile_stall);
	return size;
}

static void pack_bytes(struct buffer *packed, const void *data, size_t size)
{
	buffer_append(packed, &size, sizeof(size));
	buffer_append(packed, data, size);
}

static struct cursor unpack_bytes(struct cursor *packed)
{
	return cursor_take(packed, cursor_unsigned(packed, sizeof(size_t)));
}

#define pack_array(packed, array)                                                                  \
	pack_bytes(packed, (array)->items, array_item_size(array) * (array)->count)

#define unpack_array(packed, array)                                                                \
	({                                                                                         \
		struct cursor bytes_ = unpack_bytes(packed);                                       \
		if (bytes_.left)                                                                   \
			memcpy(array_extend(array, bytes_.left / array_item_size(array)),          \
			       bytes_.at, bytes_.left);                                            \
	})

void profile_pack(const struct profile *profile, struct buffer *packed)
{
	pack_bytes(packed, &profile->range, sizeof(profile->range));
	for (int i = 0; i < PROFILE_TABLES; i++) {
		const struct interner *table = &profile->tables[i];

		pack_bytes(packed, table->contents.data, table->contents.size);
		pack_array(packed, &table->ends);
	}
	pack_array(packed, &profile->samples);
	for (int list = 0; list < PROFILE_LISTS; list++)
		pack_array(packed, &profile->lists[list]);
	pack_array(packed, &profile->comments);
}

struct profile *profile_unpack(struct cursor packed)
{
	struct profile *profile = profile_new();
	struct cursor range = unpack_bytes(&packed);

	assert(range.left == sizeof(profile->range));
	memcpy(&profile->range, range.at, sizeof(profile->range));
	for (int i = 0; i < PROFILE_TABLES; i++) {
		struct interner *table = &profile->tables[i];
		struct cursor contents = unpack_bytes(&packed);

		buffer_append(&table->contents, contents.at, contents.left);
		unpack_array(&packed, &table->ends);
	}
	unpack_array(&packed, &profile->samples);
	for (int list = 0; list < PROFILE_LISTS; list++)
		unpack_array(&packed, &profile->lists[list]);
	unpack_array(&packed, &profile->comments);
	assert(!packed.failed && !packed.left);
	return profile;
}
