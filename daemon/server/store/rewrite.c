#include "server/store/rewrite.h"

#include <errno.h>
#include <sys/param.h>

#include "server/store/fold.h"
#include "server/store/levels.h"

enum {
	STEP_BYTES = 64 << 10
};

/* A record is copied whole for stalls and heavy stacks, and reduced for the rest. */
enum manner {
	WHOLE,
	REDUCED,
	MANNERS
};

struct rewrite {
	const struct level *level;
	uint64_t width_ns;
	struct names old;
	struct chapter_cursor cursor;
	struct chapter_writer writer;
	uint16_t *depths; /* of fold_plan(), or NULL */
	/* For each old ID, the new one, or 0 until it is needed. */
	uint32_t *ids[MANNERS][NAMES_TABLES];
};

static void drop_labels(struct rewrite *rewrite, struct names_record *labels)
{
	size_t kept = LABELS_FIXED_FIELDS;

	for (size_t i = kept; i < labels->count; i += LABELS_REPEATED_FIELDS) {
		int key = names_label_key(&rewrite->old, (uint32_t)labels->fields[i]);

		if (key >= 0 && level_dropped_labels(rewrite->level) & LABEL_BIT(key))
			continue;
		memmove(&labels->fields[kept], &labels->fields[i],
			LABELS_REPEATED_FIELDS * sizeof(uint64_t));
		kept += LABELS_REPEATED_FIELDS;
	}
	labels->count = kept;
}

static uint32_t copy(struct rewrite *rewrite, enum manner manner, enum names_table table,
		     uint64_t id);

static uint32_t add_record(struct rewrite *rewrite, enum names_table table,
			   struct names_record *record, enum manner manner_of_fields)
{
	for (size_t i = 0; i < record->count; i++)
		if (names_field_table(table, i))
			record->fields[i] = copy(rewrite, manner_of_fields,
						 names_field_table(table, i), record->fields[i]);
	return names_add(&rewrite->writer.names, table, record->fields, record->count);
}

static uint32_t reduce_site(struct rewrite *rewrite, uint32_t id, struct names_record *site)
{
	size_t depth = rewrite->depths ? rewrite->depths[id] : FOLD_WHOLE;
	uint64_t fields[] = { copy(rewrite, REDUCED, NAMES_LABELS, site->fields[0]), 0 };

	if (depth == FOLD_WHOLE) {
		fields[1] = copy(rewrite, WHOLE, NAMES_STACKS, site->fields[1]);
	} else {
		struct names_record stack;

		names_get(&rewrite->old, NAMES_STACKS, (uint32_t)site->fields[1], &stack);
		stack.count = MIN(stack.count, depth);
		fields[1] = add_record(rewrite, NAMES_STACKS, &stack, REDUCED);
		rewrite->writer.chapter.head.range.past.has_aged_frames = true;
	}
	return names_add(&rewrite->writer.names, NAMES_SITES, fields, COUNT_OF(fields));
}

static uint32_t copy_new(struct rewrite *rewrite, enum manner manner, enum names_table table,
			 uint32_t id)
{
	struct names_record record;

	if (table == NAMES_TEXTS || table == NAMES_STRINGS)
		return names_add_text(&rewrite->writer.names, table,
				      names_get_text(&rewrite->old, table, id));
	names_get(&rewrite->old, table, id, &record);
	if (manner == REDUCED && table == NAMES_SITES)
		return reduce_site(rewrite, id, &record);
	if (manner == REDUCED && table == NAMES_LABELS)
		drop_labels(rewrite, &record);
	if (manner == REDUCED && table == NAMES_LOCATIONS)
		fold_blur(&record);
	if (manner == REDUCED && table == NAMES_THREADS &&
	    level_dropped_labels(rewrite->level) & LABEL_BIT(LABEL_TID))
		record.fields[0] = 0;
	return add_record(rewrite, table, &record, WHOLE);
}

static uint32_t copy(struct rewrite *rewrite, enum manner manner, enum names_table table,
		     uint64_t id)
{
	uint32_t *known = &rewrite->ids[manner][table][id];

	if (id && !*known)
		*known = copy_new(rewrite, manner, table, (uint32_t)id);
	return *known;
}

static void reduce_key(void *context, struct entry_key *key)
{
	struct rewrite *rewrite = context;

	entry_key_coarsen(key, level_dropped_labels(rewrite->level));
	key->site = copy(rewrite, REDUCED, NAMES_SITES, key->site);
	key->thread = copy(rewrite, REDUCED, NAMES_THREADS, key->thread);
}

static int plan_folds(struct rewrite *rewrite, const struct chapter *chapter)
{
	uint32_t count = names_count(&rewrite->old, NAMES_LABELS);
	auto_free uint32_t *groups = xcalloc(count + 1, sizeof(*groups));
	struct names reduced = NAMES_EMPTY;
	struct names_record record;

	for (uint32_t labels = 1; labels <= count; labels++) {
		names_get(&rewrite->old, NAMES_LABELS, labels, &record);
		drop_labels(rewrite, &record);
		groups[labels] = names_add(&reduced, NAMES_LABELS, record.fields, record.count);
	}
	names_clear(&reduced);
	return fold_plan(rewrite->cursor.database, chapter, &rewrite->old,
			 rewrite->level->fold_divisor, groups, &rewrite->depths);
}

int rewrite_new(sqlite3 *database, const struct chapter *chapter, unsigned level, uint64_t width_ns,
		struct rewrite **out)
{
	scoped(rewrite) *rewrite = xcalloc(1, sizeof(*rewrite));

	*rewrite = (struct rewrite){
		.level = &levels[level],
		.width_ns = MAX(width_ns, levels[level].width_s * NS_PER_S),
		.old = NAMES_EMPTY,
		.cursor = chapter_cursor_over(database, chapter, DRAFT_PARTS, &rewrite->old),
		.writer = CHAPTER_WRITER(CHAPTER_HIDDEN),
	};
	rewrite->writer.chapter.head.level = level;

	int r = chapter_load_names(database, chapter->id, NAMES_STREAMS, &rewrite->old);

	if (r == 0 && rewrite->level->fold_divisor && level != chapter->head.level)
		r = plan_folds(rewrite, chapter);
	if (r < 0)
		return r;
	for (int manner = 0; manner < MANNERS; manner++)
		for (int table = 0; table < NAMES_TABLES; table++)
			rewrite->ids[manner][table] =
				xcalloc(names_count(&rewrite->old, table) + 1, sizeof(uint32_t));
	*out = take_ptr(rewrite);
	return 0;
}

void rewrite_free(struct rewrite *rewrite)
{
	if (!rewrite)
		return;
	for (int manner = 0; manner < MANNERS; manner++)
		for (int table = 0; table < NAMES_TABLES; table++)
			free(rewrite->ids[manner][table]);
	free(rewrite->depths);
	chapter_cursor_clear(&rewrite->cursor);
	chapter_writer_clear(&rewrite->writer);
	names_clear(&rewrite->old);
	free(rewrite);
}

/* Stalls are chosen before they are copied, or the names of the others would stay. */
static void carry_stalls(struct rewrite *rewrite, struct draft *draft)
{
	const struct level *level = rewrite->level;
	struct profile_range *range = &draft->head.range;
	size_t limit = 1 + range->duration_ns / NS_PER_S * level->stalls_a_minute / 60;

	range->shed_stalls += draft_trim_stalls(&draft->stalls, &rewrite->old, limit,
						!level->trims_notable_stalls);
	array_foreach(stall, &draft->stalls) {
		struct entry_key *keys[] = { &stall->sleeper, &stall->waker };

		for (size_t i = 0; i < COUNT_OF(keys); i++) {
			keys[i]->site = copy(rewrite, WHOLE, NAMES_SITES, keys[i]->site);
			keys[i]->thread = copy(rewrite, WHOLE, NAMES_THREADS, keys[i]->thread);
		}
	}
}

static int copy_window(struct rewrite *rewrite)
{
	struct draft draft = { 0 };
	int r = chapter_gather(&rewrite->cursor, rewrite->width_ns, reduce_key, rewrite, &draft);
	struct profile_past *past = &draft.head.range.past;

	if (r > 0) {
		carry_stalls(rewrite, &draft);
		past->aged_labels |= level_dropped_labels(rewrite->level);
		past->has_aged_frames |= rewrite->writer.chapter.head.range.past.has_aged_frames;
		r = chapter_write_window(&rewrite->writer, rewrite->cursor.database, &draft) ?: 1;
	}
	draft_clear(&draft);
	return rewrite->old.is_damaged ? -EBADMSG : r;
}

int rewrite_step(struct rewrite *rewrite)
{
	struct chapter *copied = &rewrite->writer.chapter;
	sqlite3 *database = rewrite->cursor.database;
	uint64_t until_bytes = copied->head.size_bytes + STEP_BYTES;
	int r;

	while ((r = copy_window(rewrite)) > 0)
		if (copied->head.size_bytes >= until_bytes)
			return 1;
	if (r == 0 && !copied->id)
		return -EBADMSG;
	copied->state = CHAPTER_UNSUMMED;
	return r ?: chapter_write_names(&rewrite->writer, database)
			 ?: chapter_delete(database, rewrite->cursor.chapter);
}
