/* The rows and index entries in an SQLite file, found by looking at each page by itself. So they
 * need neither the file's header, nor its schema, nor the trees above them. Any byte may be wrong.
 */
#pragma once

#include "base/buffer.h"
#include "server/store/raw_file.h"

enum {
	RAW_MAX_COLUMNS = 10
};

struct raw_row {
	bool is_index_entry; /* then its last column is the ID of the row that it lists */
	bool is_first_in_page;
	int64_t id;
	int64_t place; /* for raw_rows_read() */
	size_t column_count;
	int64_t numbers[RAW_MAX_COLUMNS]; /* -1 for a column that is no whole number */
};

/* Returns 0, or -errno to end the scan. */
typedef int raw_rows_visit_fn(void *context, const struct raw_row *row);

/* Calls @visit with each row that is well-formed, but for those in free pages. Returns 0 or -errno.
 */
int raw_rows_scan(const struct raw_file *file, raw_rows_visit_fn *visit, void *context);
/* Fills the empty @blob with a column of the row at @place. Returns 0, -EBADMSG if part of it is
 * missing, or another -errno. */
int raw_rows_read(const struct raw_file *file, int64_t place, size_t column, struct buffer *blob);
