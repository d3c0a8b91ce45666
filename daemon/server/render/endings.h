/* The endings of files' names that promise a format which dwell does not write. */
#pragma once

/* Returns that ending within @path, such as ".png" or ".svg.gz", or NULL. Any other name, such as
 * perf.data or run.2, promises nothing. */
const char *endings_find_foreign(const char *path);
