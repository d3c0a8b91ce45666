/* The history on disk. One thread appends and tidies; any thread may read.
 *
 * Trouble with the disk is logged and shows in the statistics, and the store tries again with the
 * next window; what is stored stays readable meanwhile. A damaged file is set aside as it is, and a
 * new one takes its place. Readers find what is sound in the old one there, until store_tidy() has
 * copied it. */
#pragma once

#include "profile/segment.h"

struct reading;
struct store;

enum {
	STORE_MIN_DISK_BYTES = 256 << 10
};

/* How the store's own clock stands to the caller's steady clock. All zeroes is not known. */
struct store_clock {
	bool is_set;
	uint64_t ahead_ns, keep_until_ns;
};

struct store_options {
	const char *directory;
	uint64_t retention_ns, max_disk_bytes;
	size_t memory_bytes; /* for a dictionary, and again for a chapter's sums */
	/* One moment by both clocks. The caller's steady clock may start anywhere in each run. */
	uint64_t origin_ns, origin_unix_ns;
	/* That of an earlier store, if the caller has the same steady clock as it had then. */
	struct store_clock clock;
	/* I/O errors that last this long come from bad blocks, which are damage. 0 for ten minutes.
	 */
	uint64_t io_patience_ns;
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

/* These two are for the thread that appends. The end is that of the newest window by the caller's
 * clock, and no earlier than the origin. */
struct store_clock store_get_clock(const struct store *store);
uint64_t store_get_end_ns(const struct store *store);

/* Stores @window so that it survives the end of the process. Returns 0 or -errno. */
int store_append(struct store *store, const struct segment *window);
/* Does one short step of summing, ageing, salvaging or freeing space, and returns whether there may
 * be more. Readers find the windows from @in_memory_ns on in memory, so those are not joined with
 * others. */
bool store_tidy(struct store *store, uint64_t in_memory_ns);

/* Adds the windows of its period that end by @before_ns to @reading. Returns whether it came
 * upon new damage, which the next store_tidy() deals with. More may be readable after that. */
bool store_read(struct store *store, struct reading *reading, uint64_t before_ns);
/* Waits up to @timeout_ns for that. Returns whether it has happened. */
bool store_await_repair(struct store *store, uint64_t timeout_ns);
/* Never waits for the disk. */
void store_get_stats(struct store *store, struct store_stats *stats);
