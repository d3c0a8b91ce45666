/* Source text for the web page, from the directories of --source-dir and from nowhere else. */
#pragma once

#include "server/http/routes/routes.h"

enum {
	SOURCE_MAX_BYTES = 4 << 20
};

struct source {
	struct buffer text;
	char *path;        /* from the last name of its directory on */
	bool is_name_only; /* none of the directories in the wanted path matched */
};

#define auto_source __attribute__((cleanup(source_clear))) struct source

/* Reads the regular file that the longest end of @build_path leads to, in any of the @count
 * directories. Hidden files and directories, such as .git and .env, are never read. Returns 0,
 * -ENOENT, -EFBIG, -EILSEQ if it is no text, or another -errno; the path is set unless nothing
 * matched. It can wait for a file system for ever. */
int source_read(const char *const *directories, size_t count, const char *build_path,
		struct source *source);
/* The same on a thread of its own. Returns -ETIME after @patience_ns, and at once for as long as an
 * earlier reading goes on, so a stuck file system costs one wait and one thread. */
int source_read_within(uint64_t patience_ns, const char *const *directories, size_t count,
		       const char *build_path, struct source *source);
void source_clear(struct source *source);

/* The route. It is answered on the thread that may wait for the disk. */
void source_answer(const struct route_call *call);
extern const struct query_kind source_kind;
