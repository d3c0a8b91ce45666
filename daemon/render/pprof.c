/* Protobuf messages that follow each other read as one, with their lists joined. So each entry is
 * packed as a Profile of its own and goes straight to the compressor. */
#include "base/map.h"
#include "profile.pb-c.h"
#include "render/format.h"
#include "render/gzip.h"

struct writer {
	const struct profile *profile;
	const struct profile_type *type;
	struct gzip gzip;
	int64_t string_count;
	int64_t label_key_indexes[LABEL_COUNT], label_unit_index;
	/* By module, from 1. The main program and module 1 have traded IDs. */
	ARRAY(Pprof__Mapping) mappings;
	ARRAY(uint64_t) location_ids;
	ARRAY(Pprof__Line) lines;
	ARRAY(Pprof__Line *) line_pointers;
};

static void write_part(struct writer *writer, const Pprof__Profile *part)
{
	pprof__profile__pack(part,
			     gzip_reserve(&writer->gzip, pprof__profile__get_packed_size(part)));
}

/* Writes one more entry of a list in the profile. */
#define write_entry(writer, list, entry)                                                           \
	({                                                                                         \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;                                       \
		__typeof__(*part_.list) entry_ = (entry);                                          \
		part_.n_##list = 1;                                                                \
		part_.list = &entry_;                                                              \
		write_part(writer, &part_);                                                        \
	})

/* Returns its index. */
static int64_t write_string(struct writer *writer, const char *text)
{
	write_entry(writer, strings, (char *)text);
	return writer->string_count++;
}

/* The profile's own strings come first, so their IDs are their indexes. */
static void write_strings(struct writer *writer)
{
	for (uint32_t id = 0; id <= profile_count(writer->profile, PROFILE_STRINGS); id++)
		write_string(writer, profile_get_string(writer->profile, id));
	for (int key = 0; key < LABEL_COUNT; key++)
		writer->label_key_indexes[key] = write_string(writer, label_table[key].name);
	/* Readers drop a numeric label of 0 unless it has a unit. */
	writer->label_unit_index = write_string(writer, "id");
}

static Pprof__ValueType write_sample_type(struct writer *writer, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type_index = write_string(writer, name);
	type.unit_index = write_string(writer, unit);
	write_entry(writer, sample_types, &type);
	return type;
}

static void write_header(struct writer *writer)
{
	const struct profile_range *range = profile_get_range(writer->profile);
	Pprof__Profile header = PPROF__PROFILE__INIT;
	size_t count;
	const uint32_t *comments = profile_get_comments(writer->profile, &count);

	if (writer->type->count_name)
		write_sample_type(writer, writer->type->count_name, "count");

	Pprof__ValueType weight =
		write_sample_type(writer, writer->type->weight_name, writer->type->unit);

	header.start_unix_ns = (int64_t)range->start_unix_ns;
	header.duration_ns = (int64_t)range->duration_ns;
	header.period_type = &weight;
	header.period = writer->type->states & LABEL_IS_RUNNING ? (int64_t)range->period_ns : 1;
	header.default_sample_type_index = weight.type_index;
	write_part(writer, &header);
	for (size_t i = 0; i < count; i++)
		write_entry(writer, comment_indexes, comments[i]);
}

static void write_sample(struct writer *writer, const struct profile_sample *sample)
{
	const struct label_set *set = profile_get_labels(writer->profile, sample->labels);
	Pprof__Sample entry = PPROF__SAMPLE__INIT;
	Pprof__Label labels[LABEL_COUNT], *label_pointers[LABEL_COUNT];
	int64_t values[] = { sample->count, sample->weight_ns };
	size_t depth;
	const uint32_t *stack = profile_get_stack(writer->profile, sample->stack, &depth);

	for (int key = 0; key < LABEL_COUNT; key++) {
		Pprof__Label *label = &labels[key];

		if (!set->values[key])
			continue;
		pprof__label__init(label);
		label->key_index = writer->label_key_indexes[key];
		if (label_table[key].is_number) {
			label->number = set->values[key] - 1;
			label->unit_index = writer->label_unit_index;
		} else {
			label->text_index = set->values[key];
		}
		label_pointers[entry.n_labels++] = label;
	}
	entry.labels = label_pointers;

	writer->location_ids.count = 0;
	entry.n_location_ids = depth;
	entry.location_ids = array_extend(&writer->location_ids, depth);
	for (size_t i = 0; i < depth; i++)
		entry.location_ids[i] = stack[i];

	entry.n_values = writer->type->count_name ? 2 : 1;
	entry.values = values + COUNT_OF(values) - entry.n_values;
	write_entry(writer, samples, &entry);
}

/* Returns the executable with the most weight. Its path is 0 if no sample names one. */
static struct profile_module find_main_program(const struct profile *profile)
{
	struct map weights = MAP_OF(struct profile_module, int64_t);
	struct profile_module heaviest = { 0 };
	int64_t heaviest_ns = -1;
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	for (size_t i = 0; i < count; i++) {
		const uint32_t *labels = profile_get_labels(profile, samples[i].labels)->values;
		struct profile_module program = { labels[LABEL_EXE], labels[LABEL_BUILD_ID] };
		int64_t *weight_ns = map_put(&weights, &program, NULL);

		*weight_ns += samples[i].weight_ns;
		if (program.path && *weight_ns > heaviest_ns) {
			heaviest = program;
			heaviest_ns = *weight_ns;
		}
	}
	map_clear(&weights);
	return heaviest;
}

static Pprof__Mapping *add_mapping(struct writer *writer, const struct profile_module *module)
{
	Pprof__Mapping *mapping = array_extend(&writer->mappings, 1);

	pprof__mapping__init(mapping);
	mapping->id = writer->mappings.count;
	/* A mapping of the whole address space tells pprof that addresses are those in the file. */
	mapping->memory_limit = UINT64_MAX;
	mapping->path_index = module->path;
	mapping->build_id_index = module->build_id;
	mapping->has_functions = true;
	return mapping;
}

/* One file can be known by several paths, as in containers, so its build ID counts for more. */
static int likeness(const struct profile_module *program, const struct profile_module *module)
{
	if (program->build_id && program->build_id != module->build_id)
		return 0;
	return (program->build_id != 0) + (program->path == module->path);
}

static void plan_mappings(struct writer *writer)
{
	struct profile_module program = find_main_program(writer->profile);
	uint64_t main_id = 0;
	int best = 0;

	for (uint32_t id = 1; id <= profile_count(writer->profile, PROFILE_MODULES); id++) {
		const struct profile_module *module = profile_get_module(writer->profile, id);

		add_mapping(writer, module);
		if (likeness(&program, module) > best) {
			best = likeness(&program, module);
			main_id = id;
		}
	}
	if (!program.path)
		return;
	if (!main_id)
		main_id = add_mapping(writer, &program)->id;
	writer->mappings.items[0].id = main_id;
	writer->mappings.items[main_id - 1].id = 1;
}

static void write_location(struct writer *writer, uint32_t id)
{
	const struct profile_location *location = profile_get_location(writer->profile, id);
	Pprof__Location entry = PPROF__LOCATION__INIT;
	Pprof__Mapping none = PPROF__MAPPING__INIT;
	Pprof__Mapping *mapping =
		location->module ? &writer->mappings.items[location->module - 1] : &none;
	const struct profile_line *lines = profile_get_lines(writer->profile, id, &entry.n_lines);

	writer->lines.count = writer->line_pointers.count = 0;
	array_extend(&writer->lines, entry.n_lines);
	entry.lines = array_extend(&writer->line_pointers, entry.n_lines);
	for (size_t i = 0; i < entry.n_lines; i++) {
		Pprof__Line *line = entry.lines[i] = &writer->lines.items[i];

		pprof__line__init(line);
		line->function_id = lines[i].function;
		line->line = lines[i].line;
		mapping->has_filenames |=
			profile_get_function(writer->profile, lines[i].function)->file != 0;
		mapping->has_line_numbers |= lines[i].line != 0;
		mapping->has_inline_frames |= i > 0;
	}
	entry.id = id;
	entry.mapping_id = mapping->id;
	entry.address = location->address;
	write_entry(writer, locations, &entry);
}

static void write_function(struct writer *writer, uint32_t id)
{
	const struct profile_function *function = profile_get_function(writer->profile, id);
	Pprof__Function entry = PPROF__FUNCTION__INIT;

	entry.id = id;
	entry.name_index = function->name;
	entry.system_name_index = function->system_name;
	entry.file_index = function->file;
	entry.start_line = function->start_line;
	write_entry(writer, functions, &entry);
}

int render_pprof(const struct rendering *rendering, struct buffer *out)
{
	const struct profile *profile = rendering->profile;
	const struct profile_type *type = rendering->type;
	struct writer writer = { .profile = profile, .type = type };
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	int r = gzip_start(&writer.gzip, out);

	if (r < 0)
		return r;
	write_strings(&writer);
	write_header(&writer);
	for (size_t i = 0; i < count; i++)
		write_sample(&writer, &samples[i]);
	plan_mappings(&writer);
	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_LOCATIONS); id++)
		write_location(&writer, id);
	/* Parca wants IDs in order. A trade is its own inverse, so this finds each ID in turn. */
	array_foreach(mapping, &writer.mappings)
		write_entry(&writer, mappings, &writer.mappings.items[mapping->id - 1]);
	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_FUNCTIONS); id++)
		write_function(&writer, id);
	gzip_finish(&writer.gzip);

	array_free(&writer.mappings);
	array_free(&writer.location_ids);
	array_free(&writer.lines);
	array_free(&writer.line_pointers);
	return 0;
}
