/* From pprof's message to a struct profile. */
#include <glib.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "server/query/pprof_unpack.h"
#include "server/query/saved_comments.h"
#include "server/query/words.h"

#define NO_STACK "[no stack]"

struct reader {
	const Pprof__Profile *file;
	struct profile *profile;
	struct buffer *problem;
	const char *damage; /* the first thing that was found wrong */

	uint32_t *string_ids;                      /* by index, or 0 until it is needed */
	struct map mappings, functions, locations; /* by the file's IDs */
	ARRAY(struct profile_line) lines;
	ARRAY(uint32_t) stack;

	size_t weight_index, count_index; /* they are equal if there are no counts */
	int64_t weight_factor;
	__int128 magnitude;
};

struct mapping {
	uint32_t module;
	uint64_t bias; /* how far addresses are from those in the file */
	bool is_kernel;
};

static void note_damage(struct reader *reader, const char *damage)
{
	reader->damage = reader->damage ?: damage;
}

static const char *get_text(struct reader *reader, int64_t index)
{
	if ((uint64_t)index < reader->file->n_strings)
		return reader->file->strings[index];
	note_damage(reader, "it refers to a string that it does not have");
	return "";
}

static uint32_t get_string(struct reader *reader, int64_t index)
{
	const char *text = get_text(reader, index);

	if (*text && !reader->string_ids[index])
		reader->string_ids[index] = profile_intern_string(reader->profile, text);
	return *text ? reader->string_ids[index] : 0;
}

static void *define(struct reader *reader, struct map *map, uint64_t id)
{
	bool is_new;
	void *value = map_put(map, &id, &is_new);

	if (!id || !is_new)
		note_damage(reader, "an ID is 0 or is used twice");
	return value;
}

static uint32_t to_line(int64_t number)
{
	return number > 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

static void read_mapping(struct reader *reader, const Pprof__Mapping *entry)
{
	struct profile_module module = { get_string(reader, entry->path_index),
					 get_string(reader, entry->build_id_index) };
	struct mapping mapping = {
		.module = module.path ? profile_intern_module(reader->profile, &module) : 0,
		.is_kernel = g_str_has_prefix(get_text(reader, entry->path_index), "[kernel"),
	};

	/* What lies this low is a program that is linked for its address. */
	if (entry->memory_start > UINT32_MAX && !mapping.is_kernel)
		mapping.bias = entry->memory_start - entry->file_offset;
	*(struct mapping *)define(reader, &reader->mappings, entry->id) = mapping;
}

static void read_function(struct reader *reader, const Pprof__Function *entry)
{
	struct profile_function function = { .name = get_string(reader, entry->name_index),
					     .system_name =
						     get_string(reader, entry->system_name_index),
					     .file = get_string(reader, entry->file_index),
					     .start_line = to_line(entry->start_line) };

	function.name = function.name ?: function.system_name;
	*(uint32_t *)define(reader, &reader->functions, entry->id) =
		function.name ? profile_intern_function(reader->profile, &function) : 0;
}

/* Names a location as dwell names code without a symbol. */
static uint32_t intern_placeholder(struct profile *profile, const struct profile_location *location)
{
	uint32_t path = location->module ? profile_get_module(profile, location->module)->path : 0;
	auto_free char *name =
		xasprintf("%.255s%s0x%" PRIx64, basename(profile_get_string(profile, path)),
			  path ? "+" : "", location->address);

	return profile_intern_function(
		profile,
		&(struct profile_function){ .name = profile_intern_string(profile, name) });
}

static void read_location(struct reader *reader, const Pprof__Location *entry)
{
	/* pprof takes a mapping that does not exist for none. */
	const struct mapping none = { 0 };
	const struct mapping *mapping = map_get(&reader->mappings, &entry->mapping_id) ?: &none;
	struct profile_location location = {
		.address = entry->address ? entry->address - mapping->bias : 0,
		.module = mapping->module,
		.kind = mapping->is_kernel ? FRAME_KERNEL : FRAME_NATIVE
	};

	reader->lines.count = 0;
	for (size_t i = 0; i < entry->n_lines; i++) {
		const uint32_t *function =
			map_get(&reader->functions, &entry->lines[i]->function_id);

		if (!function && entry->lines[i]->function_id)
			note_damage(reader, "a location has a function that does not exist");
		if (function && *function)
			array_push(
				&reader->lines,
				(struct profile_line){ *function, to_line(entry->lines[i]->line) });
	}
	if (!reader->lines.count) {
		location.unnamed = FRAME_NO_SYMBOL;
		array_push(&reader->lines,
			   (struct profile_line){
				   .function = intern_placeholder(reader->profile, &location) });
	}
	*(uint32_t *)define(reader, &reader->locations, entry->id) = profile_intern_location(
		reader->profile, &location, reader->lines.items, reader->lines.count);
}

/* Another tool's label of the same name can mean something else; its value gives that away. */
static void read_label(struct reader *reader, const Pprof__Label *entry, struct label_set *labels)
{
	int key = label_find(get_text(reader, entry->key_index));
	const char *text = get_text(reader, entry->text_index);

	if (key < 0)
		return;

	const struct label *label = &label_table[key];
	guint64 number = entry->number;

	if (!label->is_number) {
		if (!label->choices || g_strv_contains(label->choices, text))
			labels->values[key] = get_string(reader, entry->text_index);
	} else if ((!*text || g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &number, NULL)) &&
		   number <= SELECTION_MAX_NUMBER) {
		labels->values[key] = (uint32_t)number + 1;
	}
}

static uint32_t read_stack(struct reader *reader, const Pprof__Sample *entry)
{
	size_t frames = 0, lines;

	reader->stack.count = 0;
	for (size_t i = 0; i < entry->n_location_ids && !reader->damage; i++) {
		const uint32_t *location = map_get(&reader->locations, &entry->location_ids[i]);

		if (!location) {
			note_damage(reader, "a sample has a location that does not exist");
			break;
		}
		array_push(&reader->stack, *location);
		profile_get_lines(reader->profile, *location, &lines);
		frames += lines;
		if (frames > PPROF_MAX_DEPTH)
			note_damage(reader, "a stack has more than 65536 frames");
	}
	if (!reader->stack.count)
		array_push(&reader->stack, profile_intern_gap(reader->profile, NO_STACK));
	return profile_intern_stack(reader->profile, reader->stack.items, reader->stack.count);
}

static int64_t read_value(struct reader *reader, int64_t value, int64_t factor)
{
	__int128 product = (__int128)value * factor;

	reader->magnitude += product < 0 ? -product : product;
	if (reader->magnitude > SAVED_MAX_MAGNITUDE)
		note_damage(reader, "its values are too large to add up");
	return reader->damage ? 0 : (int64_t)product;
}

static void read_sample(struct reader *reader, const Pprof__Sample *entry,
			const struct profile_type *type)
{
	struct label_set labels = { .kind = type->kind };

	if (entry->n_values != reader->file->n_sample_types) {
		note_damage(reader, "a sample does not have one value for each sample type");
		return;
	}

	int64_t weight =
		read_value(reader, entry->values[reader->weight_index], reader->weight_factor);
	int64_t count =
		type->count_name ? read_value(reader, entry->values[reader->count_index], 1) : 0;

	for (size_t i = 0; i < entry->n_labels; i++)
		read_label(reader, entry->labels[i], &labels);
	if (type->states == LABEL_IS_RUNNING)
		labels.values[LABEL_STATE] =
			profile_intern_string(reader->profile, LABEL_STATE_RUNNING);

	uint32_t stack = read_stack(reader, entry);

	if (weight || count)
		profile_add(reader->profile, stack, &labels, count, weight);
}

/* Returns 0 unless @unit is one of time. */
static int64_t nanoseconds_in(const char *unit)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	int64_t ns = 1;

	for (size_t i = 0; i < COUNT_OF(units); i++, ns *= 1000)
		if (strcmp(unit, units[i]) == 0)
			return ns;
	return 0;
}

static int choose_values(struct reader *reader, const char *wanted)
{
	const Pprof__Profile *file = reader->file;
	const char *name = wanted ?: get_text(reader, file->default_sample_type_index);
	size_t index = 0;
	struct words words = { 0 };

	while (index < file->n_sample_types &&
	       strcmp(get_text(reader, file->sample_types[index]->type_index), name) != 0)
		index++;
	if (wanted && index == file->n_sample_types) {
		for (size_t i = 0; i < MIN(file->n_sample_types, 16); i++)
			array_push(&words.list,
				   get_text(reader, file->sample_types[i]->type_index));
		buffer_printf(reader->problem, "The file has no sample type " QUOTED "; give ",
			      wanted);
		words_print(&words, "", reader->problem);
		return refuse(reader->problem, ".");
	}
	index = MIN(index, file->n_sample_types - 1);
	reader->weight_index = reader->count_index = index;
	/* Writers put a count just before the weight that it belongs to. */
	if (index &&
	    strcmp(get_text(reader, file->sample_types[index - 1]->unit_index), "count") == 0 &&
	    strcmp(get_text(reader, file->sample_types[index]->unit_index), "count") != 0)
		reader->count_index--;
	return 0;
}

/* A label that only one kind has gives that kind away. */
static enum sample_kind find_kind(struct reader *reader)
{
	for (size_t i = 0; i < reader->file->n_samples; i++) {
		const Pprof__Sample *sample = reader->file->samples[i];

		for (size_t j = 0; j < sample->n_labels; j++) {
			int key = label_find(get_text(reader, sample->labels[j]->key_index));

			if (key >= 0 && sample_kind_owning(key) >= 0)
				return sample_kind_owning(key);
		}
	}
	return SAMPLE_TIME;
}

static void choose_type(struct reader *reader, struct saved_profile *saved)
{
	const Pprof__ValueType *weight = reader->file->sample_types[reader->weight_index];
	const Pprof__ValueType *count = reader->file->sample_types[reader->count_index];
	const char *name = get_text(reader, weight->type_index);
	const char *unit = get_text(reader, weight->unit_index);
	struct profile_type type = {
		.name = *name ? name : "value",
		.states = LABEL_ANY_STATE,
		.count_name = count == weight ? NULL : get_text(reader, count->type_index),
		.unit = *unit ? unit : UNIT_COUNT,
		.kind = find_kind(reader),
	};

	if (nanoseconds_in(unit))
		type.unit = UNIT_NANOSECONDS;
	type.weight_name = type.name;
	reader->weight_factor = nanoseconds_in(unit) ?: 1;
	saved_profile_set_type(saved, &type);
}

static void read_header(struct reader *reader, struct saved_profile *saved)
{
	const struct profile_type *type = saved->type;
	const Pprof__Profile *file = reader->file;
	struct profile_range *range = profile_range(reader->profile);
	const char *period_unit =
		file->period_type ? get_text(reader, file->period_type->unit_index) : "";
	int64_t factor = strcmp(period_unit, type->unit) == 0 ? 1
			 : nanoseconds_in(type->unit)         ? nanoseconds_in(period_unit)
							      : 0;

	range->start_unix_ns = MAX(file->start_unix_ns, 0);
	range->duration_ns = MAX(file->duration_ns, 0);
	if (range->duration_ns > SAVED_MAX_MAGNITUDE)
		note_damage(reader, "its duration is absurd");
	if (type->states & LABEL_IS_RUNNING && file->period > 0 && file->period <= UINT32_MAX)
		range->period_ns = file->period * factor;
	if (strcmp(type->weight_name, "samples") == 0 && strcmp(type->unit, "count") == 0)
		range->period_ns = 1;
	for (size_t i = 0; i < file->n_comment_indexes; i++)
		saved_comments_read(saved, get_text(reader, file->comment_indexes[i]));
}

static int read_file(struct reader *reader, const char *sample_type, struct saved_profile *saved)
{
	const Pprof__Profile *file = reader->file;

	if (choose_values(reader, sample_type) < 0)
		return -EINVAL;
	choose_type(reader, saved);
	read_header(reader, saved);
	for (size_t i = 0; i < file->n_mappings; i++)
		read_mapping(reader, file->mappings[i]);
	for (size_t i = 0; i < file->n_functions; i++)
		read_function(reader, file->functions[i]);
	for (size_t i = 0; i < file->n_locations; i++)
		read_location(reader, file->locations[i]);
	for (size_t i = 0; i < file->n_samples && !reader->damage; i++)
		read_sample(reader, file->samples[i], saved->type);
	return reader->damage
		       ? refuse(reader->problem, "The profile is damaged: %s.", reader->damage)
		       : 0;
}

static int convert(const Pprof__Profile *file, const char *sample_type, struct saved_profile *out,
		   struct buffer *problem)
{
	struct saved_profile saved = { .profile = profile_new() };
	struct reader reader = { .file = file,
				 .profile = saved.profile,
				 .problem = problem,
				 .string_ids = xcalloc(file->n_strings, sizeof(uint32_t)),
				 .mappings = MAP_OF(uint64_t, struct mapping),
				 .functions = MAP_OF(uint64_t, uint32_t),
				 .locations = MAP_OF(uint64_t, uint32_t) };
	int r = read_file(&reader, sample_type, &saved);

	free(reader.string_ids);
	map_clear(&reader.mappings);
	map_clear(&reader.functions);
	map_clear(&reader.locations);
	array_free(&reader.lines);
	array_free(&reader.stack);
	if (r < 0)
		saved_profile_clear(&saved);
	else
		*out = saved;
	return r;
}

int pprof_read(const void *data, size_t size, const char *sample_type, struct saved_profile *out,
	       struct buffer *problem)
{
	Pprof__Profile *file;

	if (pprof_unpack(data, size, &file, problem) < 0)
		return -EINVAL;

	int r = convert(file, sample_type, out, problem);

	pprof__profile__free_unpacked(file, NULL);
	return r;
}
