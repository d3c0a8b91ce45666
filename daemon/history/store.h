/* The history on disk. One thread appends and tidies; any thread may read.
 *
 * Trouble with the disk is logged and shows in the statistics, and the store tries again with the
 * next window. It never writes to a file that SQLite finds damaged, and never removes one. */
#pragma once

#include "history/reading.h"

struct store;

enum {
	STORE_MIN_DISK_BYTES = 256 << 10
};

struct store_options {
	const char *directory;
	uint64_t retention_ns, max_disk_bytes;
	size_t memory_bytes; /* for a dictionary, and again for a chapter's sums */
	/* One moment by both clocks. The caller's steady clock may start anywhere in each run. */
	uint64_t origin_ns, origin_unix_ns;
};

struct store_stats {
	uint64_t disk_bytes;
	uint64_t oldest_unix_ns; /* 0 if there is nothing */
	uint64_t is_failing;
	uint64_t damage_count;
	uint64_t rewritten_chapters, dropped_chapters;
};

/* Fails only if another store has the directory or its format is newer. Logs why. */
int store_new(const struct store_options *options, struct store **out);
void store_free(struct store *store);
DEFINE_CLEANUP(store)

/* Stores @window so that it survives the end of the process. Returns 0 or -errno. */
int store_append(struct store *store, const struct segment *window);
/* Does one short step of summing, ageing or freeing space, and returns whether there may be more.
 * Readers find the windows from @in_memory_ns on in memory, so those are not joined with others. */
bool store_tidy(struct store *store, uint64_t in_memory_ns);

/* Adds the windows of its period that end by @before_ns to @reading. */
void store_read(struct store *store, struct reading *reading, uint64_t before_ns);
/* Never waits for the disk. */
void store_get_stats(struct store *store, struct store_stats *stats);
