#include "history/chapter.h"

#include <errno.h>
#include <sys/param.h>

static int compare_chapters(const void *a, const void *b)
{
	return compare_numbers(((const struct chapter *)a)->head.from_ns,
			       ((const struct chapter *)b)->head.from_ns);
}

int chapter_list_all(sqlite3 *database, chapter_list *chapters)
{
	auto_statement rows = statement_open(database, "SELECT id, state, head FROM chapters");
	int damaged = 0;

	chapters->count = 0;
	while (statement_step(&rows)) {
		struct chapter chapter = { .id = statement_number(&rows, 0),
					   .state = statement_number(&rows, 1) };

		if (chapter.state == CHAPTER_HIDDEN)
			continue;
		if (head_unpack(statement_blob(&rows, 2), &chapter.head))
			array_push(chapters, chapter);
		else
			damaged++;
	}
	array_sort(chapters, compare_chapters);
	return rows.result ?: damaged;
}

static int mend_head(sqlite3 *database, int64_t id)
{
	auto_statement rows =
		statement_open(database, "SELECT head FROM windows WHERE chapter = ? ORDER BY id");
	/* Its sums were stored in the units of the old head. */
	struct chapter chapter = { id, .state = CHAPTER_UNSUMMED };
	struct head window;

	statement_bind(&rows, id);
	while (statement_step(&rows))
		if (head_unpack(statement_blob(&rows, 0), &window)) {
			head_join(&chapter.head, &window);
			chapter.head.window_count++;
		}
	if (rows.result || !chapter.head.window_count)
		return rows.result ?: chapter_delete(database, id);
	return database_run_with(database, "DELETE FROM sums WHERE chapter = ?", id, 0)
		       ?: chapter_save(database, &chapter);
}

int chapter_mend_heads(sqlite3 *database)
{
	auto_statement rows =
		statement_open(database, "SELECT id, head FROM chapters WHERE state != 0");
	ARRAY(int64_t) damaged = { 0 };
	struct head head;

	while (statement_step(&rows))
		if (!head_unpack(statement_blob(&rows, 1), &head))
			array_push(&damaged, statement_number(&rows, 0));

	int r = rows.result;

	array_foreach(id, &damaged)
		r = r ?: mend_head(database, *id);
	array_free(&damaged);
	return r;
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

int chapter_load_names(sqlite3 *database, int64_t id, enum names_stream stream, struct names *names)
{
	auto_statement rows = statement_open(
		database, "SELECT data FROM names WHERE chapter = ? AND stream = ? ORDER BY id");

	statement_bind(&rows, id);
	statement_bind(&rows, stream);
	while (statement_step(&rows))
		if (!names_load(names, stream, statement_blob(&rows, 0)))
			return -EBADMSG;
	return rows.result;
}

int chapter_load_all_names(sqlite3 *database, int64_t id, struct names *names)
{
	return chapter_load_names(database, id, STREAM_LABELS, names)
		       ?: chapter_load_names(database, id, STREAM_FRAMES, names);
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
					  { .site = labels }, entry->count, entry->weight_ns, 0 });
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
