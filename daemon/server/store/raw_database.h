/* Reads a history that SQLite cannot open: a damaged one, or a sound one on a disk that has no room
 * for SQLite's other files. The rows that raw_rows.h finds are listed in a database in memory,
 * whose views look like the file's tables and fetch each blob when it is asked for. So chapter.h
 * reads both kinds of database, with the same checks.
 *
 * The file is only read, and nobody may write it meanwhile. Any thread may use the connection. */
#pragma once

#include "server/store/chapter.h"

struct raw_database {
	struct raw_file *file;
	sqlite3 *connection;
	chapter_list chapters; /* oldest first; none overlaps another */
};

/* For @skips_io_errors, see raw_file.h. Returns 0, -EPROTO for a newer format, or another -errno.
 * Damage is no error. */
int raw_database_open(const char *path, bool skips_io_errors, struct raw_database **out);
void raw_database_free(struct raw_database *raw);
DEFINE_CLEANUP(raw_database)
