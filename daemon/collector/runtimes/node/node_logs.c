#include "collector/runtimes/node/node_logs.h"

#include <fnmatch.h>
#include <fts.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/clock.h"

enum {
	MAX_DEPTH = 3,
	MAX_LOG_BYTES = 64 << 20,
};

/* `node --prof` writes a file of the same name. */
static bool has_only_default_events(const char *path)
{
	static const char *const events[] = { "v8-version,", "v8-platform,",   "new,",
					      "delete,",     "heap-capacity,", "heap-available," };
	auto_buffer log = { 0 };

	if (buffer_read_file(&log, path, MAX_LOG_BYTES) < 0)
		return false;
	for (char *rest = log.data, *line; (line = strsep(&rest, "\n"));) {
		bool is_default = !line[0];

		for (size_t i = 0; i < COUNT_OF(events); i++)
			is_default |= g_str_has_prefix(line, events[i]);
		if (!is_default)
			return false;
	}
	return true;
}

static bool is_litter(const FTSENT *entry, uint64_t since_unix_ns)
{
	struct stat status;

	return fnmatch("isolate-0x*-v8.log", entry->fts_name, 0) == 0 &&
	       lstat(entry->fts_accpath, &status) == 0 && S_ISREG(status.st_mode) &&
	       clock_timespec_ns(status.st_mtim) >= since_unix_ns &&
	       has_only_default_events(entry->fts_accpath);
}

void node_logs_remove(const char *directory, uint64_t since_unix_ns)
{
	FTS *tree = fts_open((char *[]){ (char *)directory, NULL },
			     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);

	if (!tree)
		return;
	for (FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_info != FTS_D && is_litter(entry, since_unix_ns))
			unlink(entry->fts_accpath);
		else if (entry->fts_level > MAX_DEPTH ||
			 (entry->fts_level && (entry->fts_name[0] == '.' ||
					       strcmp(entry->fts_name, "node_modules") == 0)))
			fts_set(tree, entry, FTS_SKIP);
	}
	fts_close(tree);
}
