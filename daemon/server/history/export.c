#include "server/history/export.h"

#include <sys/param.h>
#include <xxhash.h>

#include "profile/lost.h"
#include "profile/runtime_notes.h"

void export_clear(struct export *export)
{
	for (int table = 0; table < NAMES_TABLES; table++) {
		free(take_ptr(export->ids[table]));
		free(take_ptr(export->digests[table]));
	}
	array_free(&export->lines);
}

/* Its large frame must stay out of the common case, in which the digest is known. */
static __attribute__((noinline)) uint64_t digest_new(struct export *export, enum names_table table,
						     uint32_t id);

/* A hash of all that a record stands for, which is the same in every dictionary. */
static inline uint64_t digest_once(struct export *export, enum names_table table, uint64_t id)
{
	if (!export->digests[table])
		export->digests[table] =
			xcalloc(names_count(export->names, table) + 1, sizeof(uint64_t));

	uint64_t *digest = &export->digests[table][id];

	return *digest ?: (*digest = digest_new(export, table, (uint32_t)id));
}

static uint64_t digest_new(struct export *export, enum names_table table, uint32_t id)
{
	struct names_record record;

	if (table == NAMES_STRINGS) {
		const char *text = names_get_text(export->names, table, id);

		return XXH3_64bits(text, strlen(text));
	}
	names_get(export->names, table, id, &record);
	for (size_t i = 0; i < record.count; i++) {
		enum names_table target =
			table == NAMES_STACKS ? NAMES_LOCATIONS : names_field_table(table, i);

		if (target)
			record.fields[i] = digest_once(export, target, record.fields[i]);
	}
	return XXH3_64bits(record.fields, record.count * sizeof(*record.fields));
}

static uint32_t export_new(struct export *export, enum names_table table, uint32_t id);

/* The model has no location or function 0, so a damaged record that names one gets a blank. */
static inline uint32_t export_once(struct export *export, enum names_table table, uint64_t id)
{
	if (!id && table != NAMES_LOCATIONS && table != NAMES_FUNCTIONS)
		return 0;
	if (!export->ids[table])
		export->ids[table] =
			xcalloc(names_count(export->names, table) + 1, sizeof(uint32_t));
	if (!export->ids[table][id])
		export->ids[table][id] = export_new(export, table, (uint32_t)id);
	return export->ids[table][id];
}

/* Returns the runtime of the frames that refer to the dictionary's @module. */
static uint32_t export_runtime(struct export *export, uint32_t module)
{
	struct names_record record;

	names_get(export->names, NAMES_MODULES, module, &record);
	if (record.count > MODULE_FIXED_FIELDS)
		return export_once(export, NAMES_STRINGS, record.fields[MODULE_FIXED_FIELDS]);

	const char *path = names_get_text(export->names, NAMES_STRINGS, (uint32_t)record.fields[0]);

	return profile_intern_string(export->profile, runtime_notes_implied_by(path));
}

static uint32_t intern_location(struct export *export, const struct names_record *record,
				uint32_t runtime)
{
	const uint64_t *fields = record->fields;
	struct profile_location location = { fields[0], fields[1], MIN(fields[2], FRAME_GENERATED),
					     MIN(fields[3], FRAME_NOT_READ), runtime };

	if (record->count == LOCATION_FIXED_FIELDS)
		return profile_intern_gap(export->profile, PROFILE_LOST);
	export->lines.count = 0;
	for (size_t i = LOCATION_FIXED_FIELDS; i < record->count; i += LOCATION_REPEATED_FIELDS)
		array_push(&export->lines, (struct profile_line){ fields[i], fields[i + 1] });
	return profile_intern_location(export->profile, &location, export->lines.items,
				       export->lines.count);
}

static uint32_t intern_stack(struct export *export, const struct names_record *record)
{
	uint32_t locations[NAMES_MAX_FIELDS];

	for (size_t i = 0; i < record->count; i++)
		locations[record->count - 1 - i] =
			export_once(export, NAMES_LOCATIONS, record->fields[i]);
	return record->count ? profile_intern_stack(export->profile, locations, record->count) : 0;
}

static uint32_t intern_labels(struct export *export, const struct names_record *record)
{
	struct label_set set = { .kind = MIN(record->fields[0], SAMPLE_KINDS - 1) };

	for (size_t i = LABELS_FIXED_FIELDS; i < record->count; i += LABELS_REPEATED_FIELDS) {
		const uint64_t *label = &record->fields[i];
		int key = names_label_key(export->names, (uint32_t)label[0]);

		if (key >= 0 && !(export->dropped_labels & LABEL_BIT(key)))
			set.values[key] = label_table[key].is_number
						  ? (uint32_t)label[2]
						  : export_once(export, NAMES_TEXTS, label[1]);
	}
	return profile_intern_labels(export->profile, &set);
}

static uint32_t export_new(struct export *export, enum names_table table, uint32_t id)
{
	struct profile *profile = export->profile;
	struct names_record record;
	uint64_t *fields = record.fields;
	uint32_t runtime = 0;

	if (table == NAMES_TEXTS || table == NAMES_STRINGS)
		return profile_intern_string(profile, names_get_text(export->names, table, id));
	names_get(export->names, table, id, &record);
	if (table == NAMES_LABELS)
		return intern_labels(export, &record);
	if (table == NAMES_STACKS)
		return intern_stack(export, &record);
	if (table == NAMES_LOCATIONS)
		runtime = export_runtime(export, (uint32_t)fields[LOCATION_MODULE_FIELD]);
	for (size_t i = 0; i < record.count; i++)
		if (names_field_table(table, i))
			fields[i] = export_once(export, names_field_table(table, i), fields[i]);
	if (table == NAMES_MODULES)
		return profile_intern_module(profile,
					     &(struct profile_module){ fields[0], fields[1] });
	if (table == NAMES_FUNCTIONS)
		return profile_intern_function(
			profile,
			&(struct profile_function){ fields[0], fields[1], fields[2], fields[3] });
	return intern_location(export, &record, runtime);
}

struct label_set export_labels(struct export *export, uint32_t labels, const struct entry_key *key)
{
	uint32_t id = export_once(export, NAMES_LABELS, labels), kept = ~export->dropped_labels;
	struct label_set set =
		id ? *profile_get_labels(export->profile, id) : (struct label_set){ 0 };
	struct names_record thread;

	names_get(export->names, NAMES_THREADS, key->thread, &thread);
	if (kept & LABEL_BIT(LABEL_TID))
		set.values[LABEL_TID] = (uint32_t)thread.fields[0];
	if (kept & LABEL_BIT(LABEL_THREAD))
		set.values[LABEL_THREAD] = export_once(export, NAMES_TEXTS, thread.fields[1]);
	if (kept & LABEL_BIT(LABEL_CPU))
		set.values[LABEL_CPU] = key->cpu;
	set.length_class = (uint16_t)key->length_class;
	return set;
}

static uint32_t export_stack(struct export *export, uint64_t id)
{
	if (!export->known_stacks)
		return export_once(export, NAMES_STACKS, id);

	uint64_t digest = digest_once(export, NAMES_STACKS, id);
	uint32_t *known = map_put(export->known_stacks, &digest, NULL);

	return *known ?: (*known = export_once(export, NAMES_STACKS, id));
}

uint32_t export_key(struct export *export, const struct entry_key *key, uint32_t *labels)
{
	struct names_record site;

	names_get(export->names, NAMES_SITES, key->site, &site);
	*labels = export_once(export, NAMES_LABELS, site.fields[0]);
	if (!*labels || key->thread || key->cpu || key->length_class) {
		struct label_set set = export_labels(export, (uint32_t)site.fields[0], key);

		*labels = profile_intern_labels(export->profile, &set);
	}
	return export_stack(export, site.fields[1]);
}

uint32_t export_lost_stack(struct export *export)
{
	return lost_intern_stack(export->profile, LOSS_NO_MEMORY);
}
