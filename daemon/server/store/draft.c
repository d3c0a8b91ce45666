#include "server/store/draft.h"

#include <sys/param.h>

#include "profile/runtime_notes.h"
#include "profile/stall_share.h"

/* What /stalls shows unless it is asked for less. */
#define NOTABLE_STALL_NS (10 * NS_PER_MS)

/* What a set of labels becomes. */
struct split_labels {
	uint32_t labels, thread;
	enum part part;
};

struct import {
	const struct profile *window;
	struct names *names;
	/* For each ID of the window, the one in the dictionary, or 0 until it is needed. */
	uint32_t *ids[NAMES_TABLES];
	struct split_labels *splits;
	uint32_t label_names[LABEL_COUNT];
};

static const enum profile_table sources[NAMES_TABLES] = {
	[NAMES_TEXTS] = PROFILE_STRINGS,       [NAMES_STRINGS] = PROFILE_STRINGS,
	[NAMES_MODULES] = PROFILE_MODULES,     [NAMES_FUNCTIONS] = PROFILE_FUNCTIONS,
	[NAMES_LOCATIONS] = PROFILE_LOCATIONS, [NAMES_STACKS] = PROFILE_STACKS,
};

static void set_fields(struct names_record *record, const uint64_t *fields, size_t count)
{
	memcpy(record->fields, fields, count * sizeof(*fields));
	record->count = count;
}

#define SET_FIELDS(record, ...)                                                                    \
	set_fields(record, (uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))

/* Lays an item out as a record, with the window's IDs. */
static void describe(const struct profile *window, enum names_table table, uint32_t id,
		     struct names_record *record)
{
	size_t count;

	if (table == NAMES_MODULES) {
		const struct profile_module *module = profile_get_module(window, id);

		SET_FIELDS(record, module->path, module->build_id);
	} else if (table == NAMES_FUNCTIONS) {
		const struct profile_function *function = profile_get_function(window, id);

		SET_FIELDS(record, function->name, function->system_name, function->file,
			   function->start_line);
	} else if (table == NAMES_LOCATIONS) {
		const struct profile_location *location = profile_get_location(window, id);
		const struct profile_line *lines = profile_get_lines(window, id, &count);

		SET_FIELDS(record, location->address, location->module, location->kind,
			   location->unnamed);
		for (size_t i = 0; i < count && record->count < NAMES_MAX_FIELDS; i++) {
			record->fields[record->count++] = lines[i].function;
			record->fields[record->count++] = lines[i].line;
		}
	} else {
		const uint32_t *locations = profile_get_stack(window, id, &count);

		for (record->count = 0; count && record->count < NAMES_MAX_FIELDS;)
			record->fields[record->count++] = locations[--count];
	}
}

static uint32_t import_new(struct import *import, enum names_table table, uint32_t id);

static uint32_t import_once(struct import *import, enum names_table table, uint32_t id)
{
	uint32_t *known = &import->ids[table][id];

	if (id && !*known)
		*known = import_new(import, table, id);
	return *known;
}

/* Returns the record of a location's module, which also tells its runtime. */
static uint32_t import_module_of(struct import *import, uint32_t id)
{
	const struct profile *window = import->window;
	const struct profile_location *location = profile_get_location(window, id);
	struct profile_module module = { 0 };

	if (location->module)
		module = *profile_get_module(window, location->module);

	const char *implied = runtime_notes_implied_by(profile_get_string(window, module.path));

	if (strcmp(profile_get_string(window, location->runtime), implied) == 0)
		return import_once(import, NAMES_MODULES, location->module);

	uint64_t fields[] = { import_once(import, NAMES_STRINGS, module.path),
			      import_once(import, NAMES_STRINGS, module.build_id),
			      import_once(import, NAMES_STRINGS, location->runtime) };

	return names_add(import->names, NAMES_MODULES, fields, COUNT_OF(fields));
}

static uint32_t import_new(struct import *import, enum names_table table, uint32_t id)
{
	struct names_record record;

	if (sources[table] == PROFILE_STRINGS)
		return names_add_text(import->names, table, profile_get_string(import->window, id));
	describe(import->window, table, id, &record);
	for (size_t i = 0; i < record.count; i++) {
		enum names_table target = names_field_table(table, i);

		if (target == NAMES_MODULES)
			record.fields[i] = import_module_of(import, id);
		else if (target)
			record.fields[i] = import_once(import, target, (uint32_t)record.fields[i]);
	}
	return names_add(import->names, table, record.fields, record.count);
}

enum part draft_part_of(enum sample_kind kind, unsigned state)
{
	if (sample_traits[kind].is_length)
		return PART_LENGTHS;
	if (!sample_traits[kind].is_thread_time)
		return PART_OTHER_KINDS;
	return state == LABEL_IS_RUNNING ? PART_RUNNING : PART_WAITING;
}

static struct split_labels split_labels(struct import *import, const struct label_set *set)
{
	uint64_t fields[LABELS_FIXED_FIELDS + LABEL_COUNT * LABELS_REPEATED_FIELDS] = { set->kind };
	uint64_t thread[] = { set->values[LABEL_TID],
			      import_once(import, NAMES_TEXTS, set->values[LABEL_THREAD]) };
	const char *state = profile_get_string(import->window, set->values[LABEL_STATE]);
	size_t count = LABELS_FIXED_FIELDS;

	for (int key = 0; key < LABEL_COUNT; key++) {
		const struct label *label = &label_table[key];
		uint32_t value = set->values[key], *name = &import->label_names[key];

		if (!value || TALLY_KEY_LABELS & LABEL_BIT(key))
			continue;
		if (!*name)
			*name = names_add_text(import->names, NAMES_TEXTS, label->name);
		fields[count++] = *name;
		fields[count++] = label->is_number ? 0 : import_once(import, NAMES_TEXTS, value);
		fields[count++] = label->is_number ? value : 0;
	}
	return (struct split_labels){
		names_add(import->names, NAMES_LABELS, fields, count),
		thread[0] || thread[1] ? names_add(import->names, NAMES_THREADS, thread, 2) : 0,
		draft_part_of(set->kind, label_state_bit(state)),
	};
}

static struct entry_key import_key(struct import *import, uint32_t stack, uint32_t labels)
{
	static const struct label_set none;
	const struct label_set *set = labels ? profile_get_labels(import->window, labels) : &none;
	struct split_labels *split = &import->splits[labels];

	if (!stack && !labels)
		return (struct entry_key){ 0 };
	if (labels && !split->labels)
		*split = split_labels(import, set);

	uint64_t site[] = { split->labels, import_once(import, NAMES_STACKS, stack) };

	return (struct entry_key){ names_add(import->names, NAMES_SITES, site, COUNT_OF(site)),
				   split->thread, set->values[LABEL_CPU], set->length_class };
}

static void import_stalls(struct import *import, struct draft *draft)
{
	size_t count;
	const struct profile_stall *stalls =
		profile_get_stalls(import->window, PROFILE_STALLS, &count);

	for (const struct profile_stall *stall = stalls; count--; stall++)
		array_push(&draft->stalls,
			   (struct kept_stall){
				   stall->start_unix_ns, stall->duration_ns, stall->runnable_ns,
				   import_key(import, stall->stack, stall->labels),
				   import_key(import, stall->waker_stack, stall->waker_labels) });
}

void draft_import(struct draft *draft, const struct profile *window, struct names *names)
{
	auto_free struct split_labels *splits =
		xcalloc(profile_count(window, PROFILE_LABEL_SETS) + 1, sizeof(*splits));
	struct import import = { .window = window, .names = names, .splits = splits };
	size_t count;
	const struct profile_sample *samples = profile_get_samples(window, &count);

	for (int table = 0; table < NAMES_TABLES; table++)
		import.ids[table] =
			xcalloc(profile_count(window, sources[table]) + 1, sizeof(uint32_t));
	for (const struct profile_sample *sample = samples; count--; sample++) {
		struct entry entry = { import_key(&import, sample->stack, sample->labels),
				       sample->count, sample->weight, sample->longest_ns };

		tally_add(&draft->parts[splits[sample->labels].part], &entry);
	}
	import_stalls(&import, draft);
	for (int table = 0; table < NAMES_TABLES; table++)
		free(import.ids[table]);
}

void draft_clear(struct draft *draft)
{
	for (int part = 0; part < SAMPLE_PARTS; part++)
		tally_clear(&draft->parts[part]);
	array_free(&draft->stalls);
	draft->head = (struct head){ 0 };
}

struct site_facts draft_site_facts(struct names *names, uint32_t labels)
{
	struct names_record record;

	names_get(names, NAMES_LABELS, labels, &record);

	struct site_facts facts = { .kind = record.fields[0] % SAMPLE_KINDS };

	for (size_t i = LABELS_FIXED_FIELDS; i < record.count; i += LABELS_REPEATED_FIELDS) {
		const uint64_t *label = &record.fields[i];
		const char *text = names_get_text(names, NAMES_TEXTS, (uint32_t)label[1]);
		int key = names_label_key(names, (uint32_t)label[0]);

		if (key == LABEL_PID || key == LABEL_COMM)
			facts.process |= label[2] << 32 | label[1];
		else if (key == LABEL_STATE)
			facts.state = label_state_bit(text);
		else if (key == LABEL_IDLE)
			facts.is_idle = strcmp(text, LABEL_TRUE) == 0;
	}
	return facts;
}

size_t draft_trim_stalls(stall_list *stalls, struct names *names, size_t limit, bool spares_notable)
{
	size_t count = stalls->count, notable = 0;

	if (count <= limit)
		return 0;

	auto_free struct stall_claim *claims = xcalloc(count, sizeof(*claims));
	struct map known = MAP_OF(uint32_t, struct site_facts);

	for (size_t i = 0; i < count; i++) {
		const struct kept_stall *stall = &stalls->items[i];
		uint32_t labels = names_site_labels(names, stall->sleeper.site);
		bool is_new;
		struct site_facts *facts = map_put(&known, &labels, &is_new);

		if (is_new)
			*facts = draft_site_facts(names, labels);
		claims[i] = (struct stall_claim){
			.process = facts->process,
			.site = stall->sleeper.site,
			.duration_ns = stall->duration_ns,
			.is_idle = facts->is_idle || stall->duration_ns < NOTABLE_STALL_NS,
		};
		notable += !claims[i].is_idle;
	}
	map_clear(&known);

	auto_free bool *stays =
		stall_share_choose(claims, count, spares_notable ? MAX(limit, notable) : limit);

	stalls->count = 0;
	for (size_t i = 0; i < count; i++)
		if (stays[i])
			stalls->items[stalls->count++] = stalls->items[i];
	return count - stalls->count;
}
