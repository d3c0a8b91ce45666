#include "history/database.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

enum {
	APPLICATION_ID = 0x6477656c, /* "dwel" */
	/* A check of every page must not hold up the start. In a larger file, damage is found when
	 * it is read. */
	MAX_CHECKED_BYTES = 16 << 20,
	BUSY_TIMEOUT_MS = 200,
};

/* The start of an SQLite file. */
struct file_header {
	char magic[60];
	uint32_t user_version, incremental_vacuum, application_id;
};

/* A chapter is a stretch of windows with a dictionary of its own, so that dropping it frees its
 * names too. docs/history.md describes the rest. */
static const char schema[] =
	"CREATE TABLE chapters (id INTEGER PRIMARY KEY AUTOINCREMENT, state INTEGER, head BLOB);"
	"CREATE TABLE names (id INTEGER PRIMARY KEY, chapter INTEGER, stream INTEGER, data BLOB);"
	"CREATE TABLE windows (id INTEGER PRIMARY KEY, chapter INTEGER, head BLOB, runs BLOB,"
	" totals BLOB, running BLOB, stalls BLOB, waiting BLOB, wakers BLOB, lengths BLOB);"
	"CREATE TABLE sums (id INTEGER PRIMARY KEY, chapter INTEGER, part INTEGER, grain INTEGER,"
	" data BLOB);"
	"CREATE INDEX names_by_chapter ON names (chapter, stream);"
	"CREATE INDEX windows_by_chapter ON windows (chapter);"
	"CREATE INDEX sums_by_chapter ON sums (chapter, part, grain);";

static int to_errno(sqlite3 *database, int code)
{
	switch (code & 0xff) {
	case SQLITE_OK:
	case SQLITE_DONE:
	case SQLITE_ROW:
		return 0;
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
		return -EBUSY;
	case SQLITE_READONLY:
		return -EROFS;
	case SQLITE_NOMEM:
		return -ENOMEM;
	case SQLITE_IOERR:
	case SQLITE_CANTOPEN:
	case SQLITE_PROTOCOL:
		return -(sqlite3_system_errno(database) ?: EIO);
	default:
		/* dwell's own statements fail only on tables that are not what they should be. */
		return -EBADMSG;
	}
}

int database_run(sqlite3 *database, const char *statements)
{
	return to_errno(database, sqlite3_exec(database, statements, NULL, NULL, NULL));
}

int database_end(sqlite3 *database, int result)
{
	if (result >= 0)
		result = database_run(database, "COMMIT") ?: result;
	if (result < 0)
		database_run(database, "ROLLBACK");
	return result;
}

int database_checkpoint(sqlite3 *database)
{
	return to_errno(database, sqlite3_wal_checkpoint_v2(
					  database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL));
}

struct statement statement_open(sqlite3 *database, const char *sql)
{
	struct statement statement = { 0 };

	statement.result =
		to_errno(database, sqlite3_prepare_v2(database, sql, -1, &statement.handle, NULL));
	return statement;
}

void statement_bind(struct statement *statement, int64_t number)
{
	if (statement->bound < sqlite3_bind_parameter_count(statement->handle))
		sqlite3_bind_int64(statement->handle, ++statement->bound, number);
}

void statement_bind_blob(struct statement *statement, const struct buffer *blob)
{
	if (statement->handle)
		sqlite3_bind_blob64(statement->handle, ++statement->bound, blob->data, blob->size,
				    SQLITE_STATIC);
}

bool statement_step(struct statement *statement)
{
	if (statement->result < 0)
		return false;

	int code = sqlite3_step(statement->handle);

	statement->result = to_errno(sqlite3_db_handle(statement->handle), code);
	return code == SQLITE_ROW;
}

int statement_run(struct statement *statement)
{
	statement_step(statement);
	return statement->result;
}

int64_t statement_number(const struct statement *statement, int column)
{
	return sqlite3_column_int64(statement->handle, column);
}

struct wire statement_blob(const struct statement *statement, int column)
{
	const void *data = sqlite3_column_blob(statement->handle, column);

	return wire_over(data, data ? sqlite3_column_bytes(statement->handle, column) : 0);
}

void statement_close(struct statement *statement)
{
	sqlite3_finalize(take_ptr(statement->handle));
}

int database_run_with(sqlite3 *database, const char *sql, int64_t first, int64_t second)
{
	auto_statement statement = statement_open(database, sql);

	statement_bind(&statement, first);
	statement_bind(&statement, second);
	return statement_run(&statement);
}

int64_t database_number(sqlite3 *database, const char *sql)
{
	auto_statement statement = statement_open(database, sql);

	return statement_step(&statement) ? statement_number(&statement, 0)
					  : statement.result ?: -EBADMSG;
}

static int check_identity(int64_t application_id, int64_t format)
{
	if (application_id == APPLICATION_ID && format > DATABASE_FORMAT)
		return -EPROTO;
	/* A new file says nothing until its first transaction has left the log. */
	return (application_id == APPLICATION_ID && format > 0) || (!application_id && !format)
		       ? 0
		       : -EBADMSG;
}

/* SQLite would make files beside one that it opens, and would make a new one readable by all. */
static int prepare_file(const char *path, off_t *size_bytes)
{
	auto_close int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct file_header header = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || pread(fd, &header, sizeof(header), 0) < 0)
		return -errno;
	*size_bytes = status.st_size;
	if (status.st_size &&
	    memcmp(header.magic, "SQLite format 3", sizeof("SQLite format 3")) != 0)
		return -EBADMSG;

	int r = check_identity(be32toh(header.application_id), be32toh(header.user_version));

	return r == 0 && fchmod(fd, 0600) < 0 ? -errno : r;
}

static int connect_to(const char *path, int flags, sqlite3 **database)
{
	int code = sqlite3_open_v2(path, database, flags | SQLITE_OPEN_NOMUTEX, NULL);

	if (code != SQLITE_OK)
		return to_errno(*database, code);
	sqlite3_busy_timeout(*database, BUSY_TIMEOUT_MS);
	sqlite3_limit(*database, SQLITE_LIMIT_LENGTH, WIRE_MAX_BYTES);
	sqlite3_db_config(*database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_db_config(*database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	return database_run(*database, "PRAGMA cache_size = -256; PRAGMA cell_size_check = ON;"
				       "PRAGMA temp_store = MEMORY");
}

/* Returns 0 if the condition that @sql selects holds, or else @error. */
static int require(sqlite3 *database, const char *sql, int error)
{
	int64_t is_so = database_number(database, sql);

	if (is_so < 0)
		return (int)is_so;
	return is_so ? 0 : error;
}

static int create_tables(sqlite3 *database)
{
	auto_free char *script =
		xasprintf("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d", schema,
			  APPLICATION_ID, DATABASE_FORMAT);
	int r = require(database, "SELECT count(*) = 0 FROM sqlite_schema", -EBADMSG);

	if (r == 0)
		r = database_run(database,
				 "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
	return r ?: database_end(database, database_run(database, script));
}

static int set_up(sqlite3 *database, off_t size_bytes)
{
	/* The log can hold a newer header than the file. */
	int64_t format =
		database_number(database, "SELECT abs(user_version) FROM pragma_user_version");

	if (format < 0)
		return (int)format;
	if (format > DATABASE_FORMAT)
		return -EPROTO;

	/* Freed pages are cut off the file at once, so wiping them would only fill the log. */
	int r = database_run(database, "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;"
				       "PRAGMA wal_autocheckpoint = 0");

	if (r == 0 && !format)
		return create_tables(database);
	if (r == 0 && size_bytes <= MAX_CHECKED_BYTES)
		return require(database, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)",
			       -EBADMSG);
	return r;
}

static int hand_over(sqlite3 *database, int result, sqlite3 **out)
{
	if (result < 0)
		sqlite3_close(database);
	else
		*out = database;
	return result;
}

int database_open(const char *path, sqlite3 **out)
{
	sqlite3 *database = NULL;
	off_t size_bytes = 0;
	int r = prepare_file(path, &size_bytes)
			?: connect_to(path, SQLITE_OPEN_READWRITE, &database)
			?: set_up(database, size_bytes);

	return hand_over(database, r, out);
}

int database_open_snapshot(const char *path, sqlite3 **out)
{
	sqlite3 *database = NULL;
	int r = connect_to(path, SQLITE_OPEN_READONLY, &database)
			?: database_run(database, "BEGIN");

	return hand_over(database, r, out);
}
