#include "server/store/chapter.h"

#include <errno.h>
#include <sys/param.h>

static int compare_chapters(const void *a, const void *b)
{
	return compare_numbers(((const struct chapter *)a)->head.from_ns,
			       ((const struct chapter *)b)->head.from_ns);
}

void chapter_list_sort(chapter_list *chapters)
{
	array_sort(chapters, compare_chapters);
}

bool chapter_list_overlaps(const chapter_list *chapters, const struct head *head)
{
	array_foreach(chapter, chapters)
		if (chapter->head.from_ns < head->to_ns && head->from_ns < chapter->head.to_ns)
			return true;
	return false;
}

int chapter_list_all(sqlite3 *database, chapter_list *chapters)
{
	auto_statement rows = statement_open(database, "SELECT id, state, head FROM chapters");
	bool is_damaged = false;

	chapters->count = 0;
	while (statement_step(&rows)) {
		struct chapter chapter = { .id = statement_number(&rows, 0),
					   .state = statement_number(&rows, 1) };
		bool has_head = head_unpack_chapter(statement_blob(&rows, 2), &chapter.head);

		/* A hidden chapter gets its head when it is complete. */
		is_damaged |= has_head == (chapter.state == CHAPTER_HIDDEN);
		is_damaged |= chapter.state > CHAPTER_SUMMED;
		if (has_head)
			array_push(chapters, chapter);
	}
	chapter_list_sort(chapters);
	/* A damaged pointer can lead to one row twice. */
	for (size_t i = chapters->count; i > 1; i--)
		if (chapters->items[i - 1].head.from_ns == chapters->items[i - 2].head.from_ns) {
			array_remove(chapters, i - 1, 1);
			is_damaged = true;
		}
	return is_damaged && !rows.result ? -EBADMSG : rows.result;
}

int chapter_save(sqlite3 *database, struct chapter *chapter)
{
	auto_statement save =
		statement_open(database, "REPLACE INTO chapters VALUES (nullif(?, 0), ?, ?)");
	auto_buffer head = { 0 };

	head_pack(&chapter->head, &head);
	statement_bind(&save, chapter->id);
	statement_bind(&save, chapter->state);
	statement_bind_blob(&save, &head);
	if (statement_run(&save) == 0)
		chapter->id = sqlite3_last_insert_rowid(database);
	return save.result;
}

int chapter_delete(sqlite3 *database, int64_t id)
{
	return database_run_with(database, "DELETE FROM windows WHERE chapter = ?", id, 0)
		       ?: database_run_with(database, "DELETE FROM names WHERE chapter = ?", id, 0)
		       ?: database_run_with(database, "DELETE FROM sums WHERE chapter = ?", id, 0)
		       ?: database_run_with(database, "DELETE FROM chapters WHERE id = ?", id, 0);
}

#define IN_STREAM "chapter = ?1 AND stream = ?2"

/* Behind a missing row, IDs would stand for the wrong names, and no checksum need tell. So the
 * index and the table must agree on each row, and on there being no more close by. */
static int load_stream(sqlite3 *database, int64_t id, enum names_stream stream, struct names *names)
{
	auto_statement listed =
		statement_open(database, "SELECT id FROM names WHERE " IN_STREAM " ORDER BY id");
	auto_statement rows = statement_open(
		database,
		"SELECT id, data FROM names NOT INDEXED WHERE " IN_STREAM
		" AND id >= (SELECT min(id) FROM names WHERE " IN_STREAM ") - 8"
		" AND id <= (SELECT max(id) FROM names WHERE " IN_STREAM ") + 8 ORDER BY id");

	statement_bind(&listed, id);
	statement_bind(&listed, stream);
	statement_bind(&rows, id);
	statement_bind(&rows, stream);
	for (int64_t before = 0;; before = statement_number(&rows, 0)) {
		bool is_listed = statement_step(&listed), is_found = statement_step(&rows);

		if (listed.result || rows.result || (!is_listed && !is_found))
			return listed.result ?: rows.result;
		if (is_listed != is_found ||
		    statement_number(&listed, 0) != statement_number(&rows, 0) ||
		    statement_number(&rows, 0) <= before ||
		    !names_load(names, stream, statement_blob(&rows, 1)))
			return -EBADMSG;
	}
}

int chapter_load_names(sqlite3 *database, int64_t id, int stream_count, struct names *names)
{
	int r = 0;

	for (int stream = 0; stream < stream_count && (r == 0 || r == -EBADMSG); stream++)
		r = load_stream(database, id, stream, names) ?: r;
	return names_trim(names) && r == 0 ? -EBADMSG : r;
}

static entry_list add_up_totals(struct names *names, const entry_list *parts)
{
	struct tally totals = { 0 };

	for (int part = PART_RUNNING; part <= PART_WAITING; part++) {
		uint32_t site = 0, labels = 0;

		array_foreach(entry, &parts[part]) {
			if (entry->key.site != site)
				labels = names_site_labels(names, site = entry->key.site);
			tally_add(&totals,
				  &(struct entry){
					  { .site = labels }, entry->count, entry->weight, 0 });
		}
	}
	return tally_take(&totals);
}

static void pack_parts(struct chapter_writer *writer, struct draft *draft, struct buffer *packed)
{
	struct head *head = &draft->head;
	uint64_t start_ns = head->range.start_unix_ns;
	entry_list parts[PARTS] = { 0 };

	for (int part = 0; part < SAMPLE_PARTS; part++)
		parts[part] = tally_take(&draft->parts[part]);
	parts[PART_TOTALS] = add_up_totals(&writer->names, parts);
	parts[PART_RUNS] =
		runs_extract(&writer->runs, &parts[PART_WAITING], head->range.duration_ns);
	runs_apply(&writer->runs, &parts[PART_RUNS], NULL);
	for (int part = 0; part < PARTS; part++) {
		entries_pack(&parts[part], chapter_units(head), &packed[part]);
		array_free(&parts[part]);
	}
	stalls_pack(&draft->stalls, start_ns, &packed[PART_STALLS]);
	head->stall_lead_ns = draft->stalls.count
				      ? start_ns - MIN(start_ns, draft->stalls.items->start_unix_ns)
				      : 0;
}

int chapter_write_window(struct chapter_writer *writer, sqlite3 *database, struct draft *draft)
{
	struct chapter *chapter = &writer->chapter;
	struct buffer packed[PARTS] = { 0 };
	auto_buffer head = { 0 };
	int r = chapter->id ? 0 : chapter_save(database, chapter);
	auto_statement insert = statement_open(
		database, "INSERT INTO windows (chapter, head, running, waiting, wakers, lengths,"
			  " totals, stalls, runs) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");

	pack_parts(writer, draft, packed);
	head_pack(&draft->head, &head);
	statement_bind(&insert, chapter->id);
	statement_bind_blob(&insert, &head);
	for (int part = 0; part < PARTS; part++)
		statement_bind_blob(&insert, &packed[part]);
	r = r ?: statement_run(&insert);
	writer->last_window = sqlite3_last_insert_rowid(database);

	head_join(&chapter->head, &draft->head);
	chapter->head.window_count++;
	chapter->head.size_bytes += head.size;
	for (int part = 0; part < PARTS; part++) {
		chapter->head.size_bytes += packed[part].size;
		buffer_clear(&packed[part]);
	}
	draft_clear(draft);
	return r;
}

int chapter_write_names(struct chapter_writer *writer, sqlite3 *database)
{
	for (int stream = 0; stream < NAMES_STREAMS; stream++) {
		auto_buffer packed = { 0 };

		names_save(&writer->names, stream, &packed);
		if (!packed.size)
			continue;

		auto_statement insert =
			statement_open(database, "INSERT INTO names VALUES (NULL, ?, ?, ?)");

		writer->chapter.head.size_bytes += packed.size;
		statement_bind(&insert, writer->chapter.id);
		statement_bind(&insert, stream);
		statement_bind_blob(&insert, &packed);
		if (statement_run(&insert) < 0)
			return insert.result;
	}
	return chapter_save(database, &writer->chapter);
}

void chapter_writer_clear(struct chapter_writer *writer)
{
	names_clear(&writer->names);
	runs_clear(&writer->runs);
	writer->last_window = 0;
	writer->chapter = (struct chapter){ .state = writer->chapter.state };
}
