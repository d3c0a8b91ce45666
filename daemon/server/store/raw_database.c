#include "server/store/raw_database.h"

#include <errno.h>
#include <sys/param.h>

#include "server/store/raw_rows.h"

/* A row's table is told by its number of columns. After its ID, a row of the last three has the
 * columns of the table's index: the chapter, and up to two more. */
enum table {
	CHAPTERS,
	NAMES,
	WINDOWS,
	SUMS,
	TABLES
};

static const struct {
	size_t column_count, key_count;
} shapes[TABLES] = {
	[CHAPTERS] = { 3, 1 }, /* its key is the state, and it has no index */
	[NAMES] = { 4, 2 },
	[WINDOWS] = { 10, 1 },
	[SUMS] = { 5, 3 },
};

enum {
	MAX_KEYS = 3
};

/* `found` has the rows and `listed` the index entries. `kind` is an enum table: 0 for chapters, 1
 * for names, 2 for windows and 3 for sums. */
static const char schema[] =
	"CREATE TABLE found (kind, id, chapter, second, third, place, is_first_in_page,"
	" PRIMARY KEY (kind, chapter, second, third, id)) WITHOUT ROWID;"
	"CREATE TABLE listed (kind, id, chapter, second, third,"
	" PRIMARY KEY (kind, id, chapter, second, third)) WITHOUT ROWID;"
	"CREATE VIEW chapters AS SELECT id, chapter AS state, fetch(place, 2) AS head"
	" FROM found WHERE kind = 0;"
	"CREATE VIEW names AS SELECT id, chapter, second AS stream, fetch(place, 3) AS data"
	" FROM found WHERE kind = 1 AND third = 0;"
	"CREATE VIEW windows AS SELECT id, chapter, fetch(place, 2) AS head, fetch(place, 3) AS runs,"
	" fetch(place, 4) AS totals, fetch(place, 5) AS running, fetch(place, 6) AS stalls,"
	" fetch(place, 7) AS waiting, fetch(place, 8) AS wakers, fetch(place, 9) AS lengths"
	" FROM found WHERE kind = 2 AND second = 0 AND third = 0;"
	"CREATE VIEW sums AS SELECT id, chapter, second AS part, third AS grain,"
	" fetch(place, 4) AS data FROM found WHERE kind = 3;";

/* No checksum covers a row's ID and keys, or tells that a row is missing. The indexes are a second
 * witness to both. */
static const char *const cross_checks[] = {
	"CREATE TABLE unlisted AS SELECT kind, id, chapter, second, third FROM found WHERE kind > 0"
	" EXCEPT SELECT * FROM listed",
	"CREATE TABLE missing AS SELECT * FROM listed"
	" EXCEPT SELECT kind, id, chapter, second, third FROM found",
	"CREATE TABLE disputed AS SELECT * FROM unlisted"
	" WHERE (kind, id) IN (SELECT kind, id FROM listed)",

	/* Behind a missing piece of a dictionary, IDs would stand for the wrong names. So it ends
	 * at the first row that is missing or disputed. */
	"CREATE TABLE ends AS SELECT chapter, id FROM missing WHERE kind = 1"
	" UNION SELECT chapter, id FROM disputed WHERE kind = 1",
	/* Where the index fails too, a gap in the IDs between two pages may be a lost page. */
	"CREATE TABLE gaps AS SELECT id FROM found WHERE kind = 1 AND is_first_in_page"
	" AND id - 1 NOT IN (SELECT id FROM found WHERE kind = 1)",
	"INSERT INTO ends SELECT chapter, min(id) FROM unlisted WHERE kind = 1"
	" AND chapter IN (SELECT chapter FROM ends) GROUP BY chapter",
	"INSERT INTO ends SELECT chapter, gaps.id FROM gaps JOIN"
	" (SELECT chapter, min(id) AS first FROM found WHERE kind = 1"
	" AND chapter IN (SELECT chapter FROM unlisted WHERE kind = 1) GROUP BY chapter)"
	" ON gaps.id > first",
	"CREATE INDEX ends_by_chapter ON ends (chapter, id)",
	"DELETE FROM found WHERE kind = 1"
	" AND id >= (SELECT min(id) FROM ends WHERE ends.chapter = found.chapter)",

	/* A missing window shows in the times of its neighbours, and a sum can be done without. */
	"DELETE FROM found WHERE (kind, id, chapter) IN"
	" (SELECT kind, id, chapter FROM disputed WHERE kind = 2"
	" UNION SELECT kind, id, chapter FROM unlisted WHERE kind = 3)",
	"DROP TABLE listed",
};

/* Each chapter that a row speaks of. Of two that cover the same time, one was made from the other,
 * and the better one comes first. A copy gets its names last. */
static const char candidates[] =
	"SELECT id, state, head, id IN (SELECT chapter FROM missing WHERE kind = 2"
	" UNION SELECT chapter FROM unlisted WHERE kind = 2) FROM"
	" (SELECT id FROM chapters UNION SELECT chapter FROM windows) LEFT JOIN chapters USING (id)"
	" ORDER BY id IN (SELECT chapter FROM names) DESC, coalesce(state, 0) != 0 DESC, id";

/* The SQL function fetch(place, column). */
static void fetch(sqlite3_context *context, int count, sqlite3_value **values)
{
	const struct raw_file *file = sqlite3_user_data(context);
	auto_buffer blob = { 0 };
	int r = raw_rows_read(file, sqlite3_value_int64(values[0]),
			      sqlite3_value_int(values[count - 1]), &blob);

	/* An empty blob would be sound, and no blob of one byte is. */
	if (r == -EBADMSG)
		sqlite3_result_zeroblob(context, 1);
	else if (r < 0)
		sqlite3_result_error_code(context, SQLITE_IOERR);
	else
		sqlite3_result_blob64(context, blob.data, blob.size, SQLITE_TRANSIENT);
}

static int find_table(const struct raw_row *row)
{
	if (row->is_index_entry) {
		for (int table = NAMES; table < TABLES; table++)
			if (row->column_count == shapes[table].key_count + 1)
				return table;
		return -ENOENT;
	}
	for (int table = 0; table < TABLES; table++)
		if (row->column_count == shapes[table].column_count)
			return table;
	return -ENOENT;
}

struct inserts {
	struct statement found, listed;
};

static int add_row(void *context, const struct raw_row *row)
{
	struct inserts *inserts = context;
	struct statement *insert = row->is_index_entry ? &inserts->listed : &inserts->found;
	const int64_t *keys = row->is_index_entry ? row->numbers : row->numbers + 1;
	int table = find_table(row);

	if (table < 0)
		return 0;

	size_t key_count = shapes[table].key_count;

	statement_reset(insert);
	statement_bind(insert, table);
	statement_bind(insert, row->is_index_entry ? keys[key_count] : row->id);
	for (size_t i = 0; i < MAX_KEYS; i++)
		statement_bind(insert, i < key_count ? keys[i] : 0);
	statement_bind(insert, row->place);
	statement_bind(insert, row->is_first_in_page);
	return statement_run(insert);
}

static int list_rows(struct raw_database *raw)
{
	struct inserts inserts = {
		statement_open(raw->connection,
			       "INSERT OR IGNORE INTO found VALUES (?, ?, ?, ?, ?, ?, ?)"),
		statement_open(raw->connection,
			       "INSERT OR IGNORE INTO listed VALUES (?, ?, ?, ?, ?)"),
	};
	int r = raw_rows_scan(raw->file, add_row, &inserts);

	statement_close(&inserts.found);
	statement_close(&inserts.listed);
	for (size_t i = 0; r == 0 && i < COUNT_OF(cross_checks); i++)
		r = database_run(raw->connection, cross_checks[i]);
	return r;
}

/* Makes the head of @chapter reach to the end of its windows. It may be all zeroes if it was lost,
 * or older than the windows if a newer version of it was. */
static int extend_head(struct chapter *chapter)
{
	auto_statement rows = statement_open(
		chapter->raw_connection, "SELECT head FROM windows WHERE chapter = ? ORDER BY id");
	struct head *head = &chapter->head, window;
	bool is_lost = !head->to_ns, is_first = true;

	statement_bind(&rows, chapter->id);
	while (statement_step(&rows)) {
		if (!head_unpack_window(statement_blob(&rows, 0), &window)) {
			chapter->may_lack_start |= !head->to_ns;
			continue;
		}
		/* This head is another chapter's, under a damaged ID. */
		if (is_first && (window.from_ns < head->from_ns || window.from_ns >= head->to_ns)) {
			chapter->may_lack_start |= !is_lost;
			*head = (struct head){ 0 };
			is_lost = true;
		}
		is_first = false;
		if (window.from_ns < head->to_ns || (!is_lost && window.from_ns > head->to_ns))
			continue;
		if (head->to_ns)
			head->range.duration_ns += window.from_ns - head->to_ns;
		head_join(head, &window);
		/* Its sums were stored in the units of another head. */
		chapter->state = CHAPTER_UNSUMMED;
	}
	return rows.result;
}

static int list_chapters(struct raw_database *raw)
{
	auto_statement rows = statement_open(raw->connection, candidates);

	while (statement_step(&rows)) {
		struct chapter chapter = { statement_number(&rows, 0), statement_number(&rows, 1),
					   .raw_connection = raw->connection };

		if (!head_unpack_chapter(statement_blob(&rows, 2), &chapter.head)) {
			chapter.head = (struct head){ 0 };
			chapter.may_lack_start = statement_number(&rows, 3);
		}

		int r = extend_head(&chapter);

		if (r < 0)
			return r;
		if (chapter.head.to_ns && !chapter_list_overlaps(&raw->chapters, &chapter.head))
			array_push(&raw->chapters, chapter);
	}
	chapter_list_sort(&raw->chapters);
	return rows.result;
}

static int connect_to_memory(struct raw_database *raw)
{
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX;

	if (sqlite3_open_v2(":memory:", &raw->connection, flags, NULL) != SQLITE_OK ||
	    sqlite3_create_function(raw->connection, "fetch", 2, SQLITE_UTF8, raw->file, fetch,
				    NULL, NULL) != SQLITE_OK)
		return -ENOMEM;
	return database_run(raw->connection,
			    "PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF;"
			    "PRAGMA auto_vacuum = FULL")
		       ?: database_run(raw->connection, schema);
}

int raw_database_open(const char *path, bool skips_io_errors, struct raw_database **out)
{
	scoped(raw_database) *raw = xcalloc(1, sizeof(*raw));
	int r = raw_file_open(path, skips_io_errors, &raw->file);

	if (r < 0)
		return r;
	r = database_check_header(raw->file);
	if (r < 0 && r != -EBADMSG)
		return r;
	r = connect_to_memory(raw) ?: list_rows(raw) ?: list_chapters(raw);
	if (r < 0)
		return r;
	*out = take_ptr(raw);
	return 0;
}

void raw_database_free(struct raw_database *raw)
{
	if (!raw)
		return;
	array_free(&raw->chapters);
	sqlite3_close(raw->connection);
	raw_file_free(raw->file);
	free(raw);
}
