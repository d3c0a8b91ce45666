#include "server/store/salvage.h"

#include <errno.h>

struct salvage {
	const struct chapter *chapter;
	sqlite3 *target;
	loss_list *losses;
	struct names names;
	struct chapter_cursor cursor;
	struct chapter_writer writer; /* its dictionary is a copy of the old one, and can grow */
};

/* Damage only shortens the dictionary. */
static int load_names(const struct chapter *chapter, struct names *names)
{
	int r = chapter_load_names(chapter->raw_connection, chapter->id, NAMES_STREAMS, names);

	return r == -EBADMSG ? 0 : r;
}

static int end_stretch(struct salvage *salvage)
{
	struct chapter_writer *writer = &salvage->writer;
	int r = writer->chapter.id ? chapter_write_names(writer, salvage->target) : 0;

	chapter_writer_clear(writer);
	return r;
}

/* Adds their time without a stack. Returns 1 if there was any, else 0 or -EBADMSG. */
static int add_unknown_sleepers(struct salvage *salvage, struct draft *draft)
{
	const entry_list *unknown = &salvage->cursor.entries[PART_TOTALS];
	int r = chapter_find_unknown_sleepers(&salvage->cursor, &salvage->names,
					      &draft->parts[PART_RUNNING].entries,
					      &draft->parts[PART_WAITING].entries);

	if (r < 0)
		return r;
	array_foreach(entry, unknown) {
		const uint64_t fields[] = { entry->key.site, 0 };
		uint32_t site =
			names_add(&salvage->writer.names, NAMES_SITES, fields, COUNT_OF(fields));

		tally_add(&draft->parts[PART_WAITING],
			  &(struct entry){ .key.site = site, .weight = entry->weight });
	}
	return unknown->count > 0;
}

static int copy_window(struct salvage *salvage, struct draft *draft)
{
	struct chapter_writer *writer = &salvage->writer;
	struct extent extent = head_extent(&draft->head);
	int r = writer->chapter.head.to_ns == extent.from_ns ? 0 : end_stretch(salvage);

	if (r == 0 && !writer->chapter.id) {
		writer->chapter.head.level = salvage->chapter->head.level;
		r = load_names(salvage->chapter, &writer->names);
	}
	if (r < 0)
		return r;
	r = salvage->cursor.has_lost_runs ? add_unknown_sleepers(salvage, draft) : 0;
	if (r != 0)
		losses_add(salvage->losses, (struct loss){ extent, .is_partial = r > 0 });
	return r < 0 ? 0 : chapter_write_window(writer, salvage->target, draft);
}

/* Returns 1 while there may be more windows. */
static int salvage_window(struct salvage *salvage)
{
	struct chapter_cursor *cursor = &salvage->cursor;
	struct draft draft = { 0 };
	int64_t before = cursor->window;
	int r = chapter_gather(cursor, 0, NULL, NULL, &draft);

	losses_add(salvage->losses, (struct loss){ .extent = cursor->skipped });
	if (r > 0) {
		r = copy_window(salvage, &draft) ?: 1;
	} else if (r == -EBADMSG && cursor->window != before) {
		losses_add(salvage->losses, (struct loss){ .extent = head_extent(&cursor->head) });
		r = 1;
	}
	draft_clear(&draft);
	return r;
}

int salvage_chapter(const struct chapter *chapter, sqlite3 *target, loss_list *losses)
{
	struct salvage salvage = { chapter, target, losses, NAMES_EMPTY,
				   .writer = CHAPTER_WRITER(CHAPTER_UNSUMMED) };
	int r = load_names(chapter, &salvage.names) ?: 1;

	salvage.cursor = chapter_cursor_over(chapter->raw_connection, chapter,
					     DRAFT_PARTS | PART_BIT(PART_TOTALS), &salvage.names);
	salvage.cursor.skips_damage = true;
	while (r > 0)
		r = salvage_window(&salvage);
	if (r == 0)
		r = end_stretch(&salvage);
	chapter_cursor_clear(&salvage.cursor);
	chapter_writer_clear(&salvage.writer);
	names_clear(&salvage.names);
	return r;
}
