#include "server/store/inspect.h"

#include <errno.h>
#include <sys/param.h>

#include "server/store/sums.h"

int inspect_structure(sqlite3 *database)
{
	chapter_list chapters = { 0 };
	int r = database_check_integrity(database) ?: chapter_list_all(database, &chapters);

	array_free(&chapters);
	return r;
}

static int inspect_sums(struct chapter_cursor *cursor, const struct chapter *chapter)
{
	uint64_t left_out;
	int r = sums_read_stalls(cursor->database, chapter, cursor->names, &cursor->stalls,
				 &left_out);

	for (int part = 0; part < ENTRY_PARTS; part++)
		for (int grain = 0; r >= 0 && grain < SUMS_GRAINS; grain++)
			r = sums_read(cursor->database, chapter, cursor->names, part,
				      sums_grains[grain], &cursor->entries[part]);
	return MIN(r, 0);
}

static int inspect_chapter(sqlite3 *database, const struct chapter *chapter)
{
	struct names names = NAMES_EMPTY;
	struct chapter_cursor cursor =
		chapter_cursor_over(database, chapter, DRAFT_PARTS | PART_BIT(PART_TOTALS), &names);
	int r = chapter_load_names(database, chapter->id, NAMES_STREAMS, &names);

	while (r == 0 && (r = chapter_next(&cursor)) > 0)
		r = chapter_take(&cursor, cursor.parts);
	if (r == 0)
		r = inspect_sums(&cursor, chapter);
	chapter_cursor_clear(&cursor);
	names_clear(&names);
	return r;
}

int inspect_contents(sqlite3 *database, int64_t id)
{
	chapter_list chapters = { 0 };
	int r = chapter_list_all(database, &chapters);

	array_foreach(chapter, &chapters)
		if (r == 0 && (!id || chapter->id == id))
			r = inspect_chapter(database, chapter);
	array_free(&chapters);
	return r;
}
