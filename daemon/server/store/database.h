/* The SQLite file, history.db. Functions return 0 or -errno: -EBADMSG for damage, -ENOSPC for a
 * full disk, -EIO for a disk that cannot be read, -EPROTO for a newer format. */
#pragma once

#include <sqlite3.h>

#include "server/store/raw_file.h"
#include "server/store/wire.h"

#define DATABASE_NAME "history.db"

enum {
	DATABASE_FORMAT = 1
};

/* Opens the file for the one writer, and creates it if there is none. One that exists is not
 * written yet. The process must have no other connection to it, or that would lose its locks. */
int database_open(const char *path, sqlite3 **out);
/* Opens it for reading, as it is at this moment. */
int database_open_snapshot(const char *path, sqlite3 **out);

/* Returns the size of the file whose name is @path and then @suffix, or 0. */
uint64_t database_file_bytes(const char *path, const char *suffix);
/* Checks that the header is that of a history in this format. */
int database_check_header(const struct raw_file *file);
/* Checks every page, and each index against its table. */
int database_check_integrity(sqlite3 *database);

/* Runs statements that take no values. */
int database_run(sqlite3 *database, const char *statements);
/* Commits the transaction if @result is not negative, or else undoes it. Returns the outcome. */
int database_end(sqlite3 *database, int result);
/* Moves the log into the file and empties it. Returns -EBUSY if a reader is in the way. */
int database_checkpoint(sqlite3 *database);

/* A statement, which remembers its first failure. */
struct statement {
	sqlite3_stmt *handle;
	int bound;
	int result;
};

#define auto_statement __attribute__((cleanup(statement_close))) struct statement

struct statement statement_open(sqlite3 *database, const char *sql);
/* These bind the next parameter. @blob must stay until the statement has run. */
void statement_bind(struct statement *statement, int64_t number);
void statement_bind_blob(struct statement *statement, const struct buffer *blob);
/* Makes it ready to be bound and run again. */
void statement_reset(struct statement *statement);
/* Returns whether there is a row. If not, the result says why. */
bool statement_step(struct statement *statement);
/* Runs one that has no rows, and returns the result. */
int statement_run(struct statement *statement);
int64_t statement_number(const struct statement *statement, int column);
/* The bytes hold until the next step. */
struct wire statement_blob(const struct statement *statement, int column);
void statement_close(struct statement *statement);

/* Runs one statement whose parameters are the two numbers, or the first of them. */
int database_run_with(sqlite3 *database, const char *sql, int64_t first, int64_t second);
/* Returns the number that @sql selects, or -errno. */
int64_t database_number(sqlite3 *database, const char *sql);
