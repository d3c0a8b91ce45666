/* What the files behind store.h share. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/memory.h"
#include "history/rewrite.h"
#include "history/store.h"

/* The windows stored so far in the latest slot; see recent.h. */
struct slot {
	uint64_t name;
	unsigned window_count;
	bool is_asked_for;
	/* The open chapter as it was before them. */
	int64_t last_window;
	struct head head;
	struct runs runs;
};

/* The work of store_tidy() in progress. */
struct upkeep {
	struct rewrite *rewrite;
	int64_t chapter; /* being rewritten or summed */
	enum part summed_parts;
	ARRAY(int64_t) damaged_chapters;
	bool has_leftovers, has_worked;
	uint64_t rest_until_ns; /* after a failure */
};

struct store {
	struct store_options options;
	char *path;
	int directory_fd;

	/* The writing thread's own. */
	sqlite3 *database; /* NULL while it cannot be opened */
	ino_t inode;       /* of the file that is open, or that was found damaged */
	int trouble;       /* the -errno logged last */
	uint64_t now_ns;   /* the end of the newest window, by the store's clock */
	uint64_t now_unix_ns;
	uint64_t keep_until_ns; /* nothing expires before */
	struct chapter_writer open;
	size_t first_names_bytes; /* of the open chapter after one window */
	struct slot slot;
	bool wants_checkpoint;
	struct upkeep upkeep;

	pthread_mutex_t lock; /* guards the rest, which only the writing thread changes */
	struct store_stats stats;
	bool has_clock;
	uint64_t clock_ahead_ns; /* of the caller's steady clock; it may wrap around */
};

/* The most entries that fit into @memory_bytes, as a sum and then as a profile. */
static inline size_t store_max_entries(size_t memory_bytes)
{
	size_t count = memory_allowance(memory_bytes) >> 7;

	return count < (1 << 20) ? count : 1 << 20;
}

/* Counts a piece that failed its checks. Thread-safe. */
void store_note_damage(struct store *store);
/* Returns the size of the file whose name is the database's and then @suffix. */
uint64_t store_file_bytes(const struct store *store, const char *suffix);
/* Brings the statistics up to date. @chapters may be NULL. */
void store_report(struct store *store, const chapter_list *chapters);
void upkeep_clear(struct upkeep *upkeep);
