/* Protobuf messages that follow each other read as one, with their lists joined. So each entry is
 * packed as a Profile of its own and goes straight to the compressor.
 *
 * A difference is what pprof's -diff_base makes: the base's samples follow, negated and labelled
 * pprof::base. They have tables of their own, whose IDs go on from the profile's. */
#include "base/map.h"
#include "base/text.h"
#include "profile.pb-c.h"
#include "profile/fixed_labels.h"
#include "server/render/format.h"
#include "server/render/gzip.h"

/* What is added to the IDs of the profile being written. */
struct offsets {
	int64_t string;
	uint64_t mapping, location, function;
};

struct writer {
	const struct rendering *rendering;
	const struct profile *profile;
	struct offsets offsets;
	int64_t base_key_index, base_value_index; /* 0 until the base's turn */
	const struct profile_type *type;
	struct gzip gzip;
	int64_t string_count;
	int64_t label_key_indexes[LABEL_COUNT], label_unit_index;
	Pprof__Label fixed_labels[FIXED_LABELS_MAX];
	size_t fixed_label_count;
	/* By module, from 1. The main program and module 1 have traded IDs. */
	ARRAY(Pprof__Mapping) mappings;
	ARRAY(uint64_t) location_ids;
	ARRAY(Pprof__Line) lines;
	ARRAY(Pprof__Line *) line_pointers;
};

static void write_part(struct writer *writer, const Pprof__Profile *part)
{
	if (rendering_overflows(writer->rendering, writer->gzip.out))
		return;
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

/* Returns its index. pprof prints names and labels to a terminal as they are. */
static int64_t write_string(struct writer *writer, const char *text)
{
	auto_free char *printable = text_make_printable(text);

	write_entry(writer, strings, printable);
	return writer->string_count++;
}

static int64_t index_of(const struct writer *writer, uint32_t string)
{
	return string ? writer->offsets.string + string : 0;
}

static void write_strings(struct writer *writer)
{
	writer->offsets.string = writer->string_count - 1;
	for (uint32_t id = 1; id <= profile_count(writer->profile, PROFILE_STRINGS); id++)
		write_string(writer, profile_get_string(writer->profile, id));
}

static void write_label_keys(struct writer *writer)
{
	for (int key = 0; key < LABEL_COUNT; key++)
		writer->label_key_indexes[key] = write_string(writer, label_table[key].name);
	/* Readers drop a numeric label of 0 unless it has a unit. */
	writer->label_unit_index = write_string(writer, "id");
}

static void write_fixed_labels(struct writer *writer)
{
	for (const struct fixed_label *fixed = fixed_labels_get(); fixed->name; fixed++) {
		Pprof__Label *label = &writer->fixed_labels[writer->fixed_label_count++];

		pprof__label__init(label);
		label->key_index = write_string(writer, fixed->name);
		label->text_index = write_string(writer, fixed->value);
	}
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
	Pprof__ValueType count = PPROF__VALUE_TYPE__INIT;

	if (writer->type->count_name)
		count = write_sample_type(writer, writer->type->count_name, "count");

	Pprof__ValueType weight =
		write_sample_type(writer, writer->type->weight_name, writer->type->unit);

	header.start_unix_ns = (int64_t)range->start_unix_ns;
	header.duration_ns = (int64_t)range->duration_ns;
	header.period_type = &weight;
	header.period = writer->type->states & LABEL_IS_RUNNING ? (int64_t)range->period_ns : 1;
	if (writer->type->is_counted) {
		header.period_type = writer->type->count_name ? &count : &weight;
		header.period = 1;
	}
	header.default_sample_type_index = weight.type_index;
	write_part(writer, &header);
}

static void write_comments(struct writer *writer)
{
	size_t count;
	const uint32_t *comments = profile_get_comments(writer->profile, &count);

	for (size_t i = 0; i < count; i++)
		write_entry(writer, comment_indexes,
			    write_string(writer, profile_get_string(writer->profile, comments[i])));
}

static void write_sample(struct writer *writer, const struct profile_sample *sample)
{
	const struct label_set *set = profile_get_labels(writer->profile, sample->labels);
	Pprof__Sample entry = PPROF__SAMPLE__INIT;
	Pprof__Label labels[LABEL_COUNT + 1], *label_pointers[LABEL_COUNT + 1 + FIXED_LABELS_MAX];
	int64_t sign = writer->base_key_index ? -1 : 1;
	int64_t values[] = { sign * sample->count, sign * sample->weight };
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
			label->text_index = index_of(writer, set->values[key]);
		}
		label_pointers[entry.n_labels++] = label;
	}
	if (writer->base_key_index) {
		Pprof__Label *label = label_pointers[entry.n_labels++] = &labels[LABEL_COUNT];

		pprof__label__init(label);
		label->key_index = writer->base_key_index;
		label->text_index = writer->base_value_index;
	}
	for (size_t i = 0; i < writer->fixed_label_count; i++)
		label_pointers[entry.n_labels++] = &writer->fixed_labels[i];
	entry.labels = label_pointers;

	writer->location_ids.count = 0;
	entry.n_location_ids = depth;
	entry.location_ids = array_extend(&writer->location_ids, depth);
	for (size_t i = 0; i < depth; i++)
		entry.location_ids[i] = writer->offsets.location + stack[i];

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
		int64_t *weight = map_put(&weights, &program, NULL);

		*weight += samples[i].weight;
		if (program.path && *weight > heaviest_ns) {
			heaviest = program;
			heaviest_ns = *weight;
		}
	}
	map_clear(&weights);
	return heaviest;
}

static Pprof__Mapping *add_mapping(struct writer *writer, const struct profile_module *module)
{
	Pprof__Mapping *mapping = array_extend(&writer->mappings, 1);

	pprof__mapping__init(mapping);
	mapping->id = writer->offsets.mapping + writer->mappings.count;
	/* A mapping of the whole address space tells pprof that addresses are those in the file. */
	mapping->memory_limit = UINT64_MAX;
	mapping->path_index = index_of(writer, module->path);
	mapping->build_id_index = index_of(writer, module->build_id);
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
	if (!program.path || writer->base_key_index)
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
		line->function_id = writer->offsets.function + lines[i].function;
		line->line = lines[i].line;
		mapping->has_filenames |=
			profile_get_function(writer->profile, lines[i].function)->file != 0;
		mapping->has_line_numbers |= lines[i].line != 0;
		mapping->has_inline_frames |= i > 0;
	}
	entry.id = writer->offsets.location + id;
	entry.mapping_id = mapping->id;
	entry.address = location->address;
	write_entry(writer, locations, &entry);
}

static void write_function(struct writer *writer, uint32_t id)
{
	const struct profile_function *function = profile_get_function(writer->profile, id);
	Pprof__Function entry = PPROF__FUNCTION__INIT;

	entry.id = writer->offsets.function + id;
	entry.name_index = index_of(writer, function->name);
	entry.system_name_index = index_of(writer, function->system_name);
	entry.file_index = index_of(writer, function->file);
	entry.start_line = function->start_line;
	write_entry(writer, functions, &entry);
}

static void write_profile(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	write_strings(writer);
	for (size_t i = 0; i < count; i++)
		write_sample(writer, &samples[i]);
	plan_mappings(writer);
	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_LOCATIONS); id++)
		write_location(writer, id);
	/* Parca wants IDs in order. A trade is its own inverse, so this finds each ID in turn. */
	array_foreach(mapping, &writer->mappings)
		write_entry(writer, mappings,
			    &writer->mappings.items[mapping->id - writer->offsets.mapping - 1]);
	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_FUNCTIONS); id++)
		write_function(writer, id);
}

static void turn_to_base(struct writer *writer, const struct profile *base)
{
	writer->offsets.mapping = writer->mappings.count;
	writer->offsets.location = profile_count(writer->profile, PROFILE_LOCATIONS);
	writer->offsets.function = profile_count(writer->profile, PROFILE_FUNCTIONS);
	writer->mappings.count = 0;
	writer->profile = base;
	writer->base_key_index = write_string(writer, "pprof::base");
	writer->base_value_index = write_string(writer, "true");
}

int render_pprof(const struct rendering *rendering, struct buffer *out)
{
	struct writer writer = { rendering, .profile = rendering->profile,
				 .type = rendering->type };
	int r = gzip_start(&writer.gzip, out);

	if (r < 0)
		return r;
	write_string(&writer, "");
	write_label_keys(&writer);
	if (!rendering->omits_fixed_labels)
		write_fixed_labels(&writer);
	write_header(&writer);
	write_comments(&writer);
	write_profile(&writer);
	if (rendering->base) {
		turn_to_base(&writer, rendering->base);
		write_profile(&writer);
	}
	gzip_finish(&writer.gzip);

	array_free(&writer.mappings);
	array_free(&writer.location_ids);
	array_free(&writer.lines);
	array_free(&writer.line_pointers);
	return 0;
}
