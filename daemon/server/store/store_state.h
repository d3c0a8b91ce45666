/* What the files behind store.h share. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/memory.h"
#include "server/store/losses.h"
#include "server/store/rewrite.h"
#include "server/store/set_aside.h"
#include "server/store/store.h"

/* The windows stored so far in the latest slot; see recent.h. */
struct slot {
	uint64_t name;
	uint64_t from_ns; /* by the store's clock */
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
	ARRAY(int64_t) damaged_chapters; /* whose checksums hold, but which make no sense */
	bool has_leftovers, has_worked;
	uint64_t rest_until_ns; /* after a failure */
};

struct store {
	struct store_options options;
	char *path;
	int directory_fd;

	/* The writing thread's own. */
	ino_t inode;     /* of history.db when it was last opened */
	bool is_damaged; /* that file is, and has yet to be set aside */
	bool wants_checkpoint;
	bool skips_io_errors; /* they have lasted too long; see raw_file.h */
	int trouble;          /* the -errno logged last */
	/* By clock_now_ns(), since when storing and tidying have met I/O errors, or 0. */
	uint64_t storing_fails_since_ns, tidying_fails_since_ns;
	uint64_t now_ns; /* the end of the newest window, by the store's clock */
	uint64_t now_unix_ns;
	uint64_t keep_until_ns; /* nothing expires before */
	struct chapter_writer open;
	size_t first_names_bytes; /* of the open chapter after one window */
	struct slot slot;
	struct upkeep upkeep;

	/* Readers hold this while they read. The writing thread takes it to change the fields
	 * below, and to open or rename files. */
	pthread_rwlock_t files_lock;
	sqlite3 *database;             /* the writer's; NULL while it cannot be opened */
	struct raw_database *unopened; /* history.db meanwhile, or NULL */
	set_aside_list set_aside;
	loss_list losses;
	bool is_unreadable; /* history.db is there, but cannot be opened in either way */
	bool has_clock;
	uint64_t clock_ahead_ns; /* of the caller's steady clock; it may wrap around */

	pthread_mutex_t lock; /* guards the rest, and is never held for long */
	struct store_stats stats;
	bool is_suspect;         /* a reader has come upon damage in history.db */
	int64_t suspect_chapter; /* or 0 */
	pthread_cond_t is_inspected;
};

/* The most entries that fit into @memory_bytes, as a sum and then as a profile. */
static inline size_t store_max_entries(size_t memory_bytes)
{
	size_t count = memory_allowance(memory_bytes) >> 7;

	return count < (1 << 20) ? count : 1 << 20;
}

/* Adds one to a @counter in the statistics. Thread-safe. */
void store_count(struct store *store, uint64_t *counter);
/* Brings the statistics up to date. @chapters may be NULL. */
void store_report(struct store *store, const chapter_list *chapters);
/* Logs a change in whether the store can be written, and returns @result. */
int store_note_outcome(struct store *store, int result);
/* Returns the size of history.db and of SQLite's files beside it. */
uint64_t store_database_bytes(const struct store *store);
void store_close_chapter(struct store *store);

/* store_open.c. The first three return 0 if history.db can now be written, or else -errno. */

/* Opens history.db anew, and sets it aside if it is damaged. */
int store_open_files(struct store *store);
/* The same, unless it is open and still in its place. */
int store_ensure_open(struct store *store);
/* Sets history.db aside, and starts another. */
int store_replace_database(struct store *store);
/* Returns whether a second look finds damage, in @chapter unless that is 0, or in the structure. */
bool store_inspect(struct store *store, int64_t chapter);
/* Treats such errors as damage once they have lasted. The caller zeroes @since_ns on success. */
void store_note_io_error(struct store *store, uint64_t *since_ns);
void store_close_database(struct store *store);
/* Adds those of raw_database.h's chapters that overlap none in @chapters, and sorts the list. */
void store_add_raw_chapters(const struct store *store, chapter_list *chapters);
bool store_has_unreadable_file(const struct store *store);
/* Makes a file of that size for a moment. Returns -ENOSPC or -EDQUOT if that is why it cannot, or
 * else 0. */
int store_try_room(const struct store *store, uint64_t size_bytes);

/* store_salvage.c */

/* Copies a chapter that was set aside and is not among @chapters. Call it in a transaction, and
 * store_restart_salvage() if that fails. Returns 1 if it did, else 0 or -errno. */
int store_salvage_step(struct store *store, const chapter_list *chapters);
void store_restart_salvage(struct store *store);
/* Lets go of the files that have been copied, and deletes those that should go. */
void store_tidy_set_aside(struct store *store);
/* Closes those that somebody has deleted, which gives their room back. */
void store_notice_deletions(struct store *store);
uint64_t store_set_aside_bytes(const struct store *store);

/* upkeep.c */

bool store_has_expired(const struct store *store, struct extent extent);
void upkeep_clear(struct upkeep *upkeep);
