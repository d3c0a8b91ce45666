#include "server/store/database.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "server/store/sqlite_files.h"

enum {
	APPLICATION_ID = 0x6477656c, /* "dwel" */
	/* Formats count up by one, so a higher number is damage. */
	MAX_FORMAT = 0xffff,
	BUSY_TIMEOUT_MS = 200,
};

/* The start of an SQLite file. Its numbers are big-endian. */
struct file_header {
	char magic[16];
	uint16_t page_bytes;
	uint8_t write_version, read_version; /* 2 with a log, else 1 */
	uint8_t other[40];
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

static bool has_io_error(sqlite3_file *file)
{
	int error = 0;

	if (file && file->pMethods)
		file->pMethods->xFileControl(file, SQLITE_FCNTL_LAST_ERRNO, &error);
	return error == EIO || error == ENXIO;
}

/* SQLite also calls a file corrupt when the disk fails to read it, which may pass. */
static int damage_or_io_error(sqlite3 *database)
{
	sqlite3_file *file = NULL, *log = NULL;

	sqlite3_file_control(database, NULL, SQLITE_FCNTL_FILE_POINTER, &file);
	sqlite3_file_control(database, NULL, SQLITE_FCNTL_JOURNAL_POINTER, &log);
	return has_io_error(file) || has_io_error(log) ? -EIO : -EBADMSG;
}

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
		return damage_or_io_error(database);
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

void statement_reset(struct statement *statement)
{
	sqlite3_reset(statement->handle);
	statement->bound = 0;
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

uint64_t database_file_bytes(const char *path, const char *suffix)
{
	auto_free char *name = xasprintf("%s%s", path, suffix);
	struct stat status;

	return file_stat(name, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int database_check_header(const struct raw_file *file)
{
	uint8_t page[RAW_PAGE_BYTES];
	struct file_header header;
	int r = raw_file_read(file, 1, page);

	if (r < 0)
		return r;
	memcpy(&header, page, sizeof(header));

	uint32_t application_id = be32toh(header.application_id);
	uint32_t format = be32toh(header.user_version);

	if (memcmp(header.magic, "SQLite format 3", sizeof(header.magic)) != 0 ||
	    format > MAX_FORMAT)
		return -EBADMSG;
	if (application_id == APPLICATION_ID && format > DATABASE_FORMAT)
		return -EPROTO;
	if (header.read_version != header.write_version || header.write_version > 2)
		return -EBADMSG;
	/* A new file says nothing until its first transaction. */
	return application_id == (format ? APPLICATION_ID : 0) ? 0 : -EBADMSG;
}

/* Finds the damage that SQLite would pass over, and then overwrite. */
static int check_files(const char *path)
{
	scoped(raw_file) *file = NULL;
	int r = raw_file_open(path, false, &file);

	if (r < 0)
		return r;
	if (!database_file_bytes(path, ""))
		return raw_file_page_count(file) ? -EBADMSG : 0;
	r = database_check_header(file);
	return r == 0 && raw_file_has_damaged_log(file) ? -EBADMSG : r;
}

/* SQLite would make files beside one that it opens, and would make a new one readable by all. */
static int prepare_file(const char *path)
{
	auto_free char *log_path = xasprintf("%s-wal", path);
	int r = check_files(path);

	/* That log belongs to a file that has been removed. */
	if (r == -ENOENT)
		file_unlink(log_path);
	else if (r < 0)
		return r;

	auto_close int fd = file_open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);

	return fd < 0 || file_chmod(path, 0600) < 0 ? -errno : 0;
}

static int connect_to(const char *path, int flags, sqlite3 **database)
{
	sqlite_files_redirect();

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

/* The file is damaged unless the condition that @sql selects holds. */
static int require(sqlite3 *database, const char *sql)
{
	int64_t is_so = database_number(database, sql);

	if (is_so < 0)
		return (int)is_so;
	return is_so ? 0 : damage_or_io_error(database);
}

int database_check_integrity(sqlite3 *database)
{
	return require(database, "SELECT integrity_check = 'ok' FROM pragma_integrity_check(1)");
}

/* SQLite keeps the text of each statement, and takes whatever it can parse. */
static int check_schema(sqlite3 *database)
{
	auto_free char *sql = xasprintf("SELECT total(length(sql) + 1) = %zu FROM sqlite_schema"
					" WHERE instr('%s', sql || ';')",
					strlen(schema), schema);

	return require(database, sql);
}

static int create_tables(sqlite3 *database)
{
	auto_free char *script =
		xasprintf("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d", schema,
			  APPLICATION_ID, DATABASE_FORMAT);
	int r = require(database, "SELECT count(*) = 0 FROM sqlite_schema");

	if (r == 0)
		r = database_run(database,
				 "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
	return r ?: database_end(database, database_run(database, script));
}

static int set_up(sqlite3 *database)
{
	int64_t format = database_number(database, "PRAGMA user_version");

	if (format < 0)
		return (int)format;

	/* Freed pages are cut off the file at once, so wiping them would only fill the log. */
	int r = database_run(database, "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;"
				       "PRAGMA wal_autocheckpoint = 0");

	if (r < 0)
		return r;
	return format ? check_schema(database) : create_tables(database);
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
	int r = prepare_file(path)
			?: connect_to(path, SQLITE_OPEN_READWRITE, &database)
			?: set_up(database);

	return hand_over(database, r, out);
}

int database_open_snapshot(const char *path, sqlite3 **out)
{
	sqlite3 *database = NULL;
	int r = connect_to(path, SQLITE_OPEN_READONLY, &database)
			?: database_run(database, "BEGIN");

	return hand_over(database, r, out);
}
