#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "history/store_state.h"

#define MAX_CHAPTER_NS (3600 * NS_PER_S)
/* A longer pause between two runs may be a wall clock that is wrong, and soon put right. */
#define PLAUSIBLE_PAUSE_NS (UINT64_C(30) * 24 * 3600 * NS_PER_S)
#define DOUBT_NS (3600 * NS_PER_S)

enum {
	/* Space and old windows are freed a chapter at a time. */
	CHAPTERS_IN_DISK = 16,
	CHAPTERS_IN_RETENTION = 8,
	MAX_NAMES_BYTES = 64 << 20,
	/* A slot with more windows than this is being polled, and they are joined. Somebody who
	 * asked for certain seconds may come back for them, so such a slot keeps more. */
	MAX_SLOT_WINDOWS = 4,
	MAX_ASKED_SLOT_WINDOWS = 12,
};

uint64_t store_file_bytes(const struct store *store, const char *suffix)
{
	auto_free char *path = xasprintf("%s%s", store->path, suffix);
	struct stat status;

	return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

void store_report(struct store *store, const chapter_list *chapters)
{
	uint64_t disk_bytes = store_file_bytes(store, "") + store_file_bytes(store, "-wal") +
			      store_file_bytes(store, "-shm");

	pthread_mutex_lock(&store->lock);
	store->stats.disk_bytes = disk_bytes;
	store->stats.is_failing = store->trouble != 0;
	if (chapters)
		store->stats.oldest_unix_ns =
			chapters->count ? chapters->items->head.range.start_unix_ns : 0;
	pthread_mutex_unlock(&store->lock);
}

void store_get_stats(struct store *store, struct store_stats *stats)
{
	pthread_mutex_lock(&store->lock);
	*stats = store->stats;
	pthread_mutex_unlock(&store->lock);
}

void store_note_damage(struct store *store)
{
	pthread_mutex_lock(&store->lock);

	bool is_first = !store->stats.damage_count++;

	pthread_mutex_unlock(&store->lock);
	if (is_first)
		log_warning("part of %s is damaged; replies leave it out and say so", store->path);
}

static ino_t inode_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void close_chapter(struct store *store)
{
	chapter_writer_clear(&store->open);
	store->slot.window_count = 0;
}

static void close_database(struct store *store)
{
	upkeep_clear(&store->upkeep);
	close_chapter(store);
	sqlite3_close(take_ptr(store->database));
}

static int note_outcome(struct store *store, int r)
{
	if (r == -EBADMSG && r != store->trouble) {
		log_warning(
			"%s is damaged, so it stays as it is and new history is kept in memory only; "
			"move it and its -wal file away, and dwell starts another",
			store->path);
		store->inode = inode_of(store->path);
		close_database(store);
	} else if (r < 0 && r != store->trouble) {
		log_error(r,
			  "cannot write to %s: %m; new history is kept in memory until that works",
			  store->path);
	} else if (r == 0 && store->trouble) {
		log_info("writing to %s again", store->path);
	}
	store->trouble = r;
	store_report(store, NULL);
	return r;
}

/* The store's clock goes on from its newest window by the time that the wall clock says has passed
 * since, and never goes back. */
static void set_clock(struct store *store, const chapter_list *chapters)
{
	const struct store_options *options = &store->options;
	uint64_t origin_ns = options->origin_ns;

	/* Another file has taken the place of this run's. */
	if (store->has_clock &&
	    (!chapters->count || chapters->items[chapters->count - 1].head.to_ns <= store->now_ns))
		return;
	if (chapters->count) {
		const struct head *newest = &chapters->items[chapters->count - 1].head;
		uint64_t end_unix_ns = newest->range.start_unix_ns + newest->range.duration_ns;

		origin_ns = newest->to_ns + MAX(options->origin_unix_ns, end_unix_ns) - end_unix_ns;
		if (origin_ns - newest->to_ns > PLAUSIBLE_PAUSE_NS)
			store->keep_until_ns = origin_ns + DOUBT_NS;
	}
	pthread_mutex_lock(&store->lock);
	store->clock_ahead_ns = origin_ns - options->origin_ns;
	store->has_clock = true;
	pthread_mutex_unlock(&store->lock);
	store->now_ns = origin_ns;
	store->now_unix_ns = options->origin_unix_ns;
}

static int open_database(struct store *store)
{
	chapter_list chapters = { 0 };

	if (store->trouble == -EBADMSG && store->inode == inode_of(store->path))
		return -EBADMSG;

	int r = database_open(store->path, &store->database)
			?: chapter_list_all(store->database, &chapters);

	/* The clock goes on from the newest chapter, so its head must be known by then. */
	if (r > 0) {
		store_note_damage(store);
		r = database_end(store->database, database_run(store->database, "BEGIN IMMEDIATE")
							  ?: chapter_mend_heads(store->database))
			    ?: chapter_list_all(store->database, &chapters);
	}
	if (r < 0) {
		close_database(store);
	} else {
		store->inode = inode_of(store->path);
		set_clock(store, &chapters);
		store_report(store, &chapters);
		store->upkeep.has_leftovers = store->wants_checkpoint = true;
	}
	array_free(&chapters);
	return MIN(r, 0);
}

static int lock_directory(struct store *store, const char *directory)
{
	store->directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->directory_fd >= 0 && flock(store->directory_fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return log_error(-EBUSY,
				 "another dwell is using the data directory %s; stop it, or choose "
				 "another with --data-dir",
				 directory);
	return log_error(-errno, "cannot lock the data directory %s: %m", directory);
}

int store_new(const struct store_options *options, struct store **out)
{
	scoped(store) *store = xcalloc(1, sizeof(*store));

	*store = (struct store){ .options = *options,
				 .path = xasprintf("%s/" DATABASE_NAME, options->directory),
				 .open = CHAPTER_WRITER(CHAPTER_UNSUMMED),
				 .lock = PTHREAD_MUTEX_INITIALIZER };

	int r = lock_directory(store, options->directory);

	if (r < 0)
		return r;
	r = open_database(store);
	if (r == -EPROTO)
		return log_error(
			r,
			"%s has a newer format than this dwell's, which is %d; upgrade dwell, "
			"or choose another directory with --data-dir",
			store->path, DATABASE_FORMAT);
	note_outcome(store, r);
	*out = take_ptr(store);
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	/* A clean stop leaves one file. */
	if (store->database)
		sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	close_database(store);
	runs_clear(&store->slot.runs);
	fd_close(&store->directory_fd);
	free(store->path);
	free(store);
}

static int write_window(struct store *store, struct draft *draft)
{
	draft->head.range.shed_stalls +=
		draft_trim_stalls(&draft->stalls, &store->open.names, DRAFT_MAX_STALLS, false);
	return chapter_write_window(&store->open, store->database, draft)
		       ?: chapter_write_names(&store->open, store->database);
}

static int join_slot(struct store *store)
{
	struct chapter_writer *open = &store->open;
	struct slot *slot = &store->slot;
	struct chapter_cursor cursor = { store->database, open->chapter.id, DRAFT_PARTS,
					 &open->names, .window = slot->last_window };
	struct draft draft = { 0 };

	runs_copy(&cursor.runs, &slot->runs);

	int r = chapter_gather(&cursor, INT64_MAX, NULL, NULL, &draft);

	chapter_cursor_clear(&cursor);
	if (r > 0) {
		runs_copy(&open->runs, &slot->runs);
		open->chapter.head = slot->head;
		/* It is no wider than a window that nobody asked for. */
		draft.head.range.past.widest_window_ns = 0;
		r = database_run_with(store->database,
				      "DELETE FROM windows WHERE chapter = ? AND id > ?",
				      open->chapter.id, slot->last_window)
			    ?: write_window(store, &draft);
	}
	draft_clear(&draft);
	return r;
}

static bool is_polled(const struct slot *slot)
{
	return slot->window_count >
	       (slot->is_asked_for ? MAX_ASKED_SLOT_WINDOWS : MAX_SLOT_WINDOWS);
}

static bool is_chapter_full(const struct store *store)
{
	const struct store_options *options = &store->options;
	const struct head *head = &store->open.chapter.head;
	/* Starting anew is no use if one window fills the dictionary. */
	size_t max_names_bytes =
		MAX(memory_allowance(options->memory_bytes), 2 * store->first_names_bytes);

	return head->range.duration_ns >= MIN(MAX_CHAPTER_NS - NS_PER_S,
					      options->retention_ns / CHAPTERS_IN_RETENTION) ||
	       head->size_bytes >= options->max_disk_bytes / CHAPTERS_IN_DISK ||
	       names_size_bytes(&store->open.names) >= MIN(max_names_bytes, MAX_NAMES_BYTES);
}

static bool follows_chapter(const struct store *store, const struct profile_range *next)
{
	const struct profile_range *range = &store->open.chapter.head.range;

	return llabs((int64_t)(range->start_unix_ns + range->duration_ns - next->start_unix_ns)) <=
	       (int64_t)READING_SEAM_NS;
}

static int begin_slot(struct store *store, const struct segment *window)
{
	struct slot *slot = &store->slot;
	int r = is_polled(slot) ? join_slot(store) : 0;

	if (is_chapter_full(store) || !follows_chapter(store, profile_get_range(window->profile)))
		close_chapter(store);
	runs_copy(&slot->runs, &store->open.runs);
	*slot = (struct slot){ .name = window->slot,
			       .last_window = store->open.last_window,
			       .head = store->open.chapter.head,
			       .runs = slot->runs };
	store->wants_checkpoint = true;
	return r;
}

static int append(struct store *store, const struct segment *window)
{
	struct draft draft = { .head = { .from_ns = window->from_ns + store->clock_ahead_ns,
					 .to_ns = window->to_ns + store->clock_ahead_ns,
					 .range = *profile_get_range(window->profile) } };
	struct slot *slot = &store->slot;
	bool is_same_slot = slot->window_count && slot->name == window->slot &&
			    follows_chapter(store, &draft.head.range);
	int r = is_same_slot ? 0 : begin_slot(store, window);

	if (r < 0)
		return r;
	draft_import(&draft, window->profile, &store->open.names);
	if (!store->open.chapter.id)
		store->first_names_bytes = names_size_bytes(&store->open.names);
	slot->window_count++;
	slot->is_asked_for |= window->is_asked_for;
	return write_window(store, &draft);
}

/* SQLite would go on writing to a file that nobody can open any more. */
static void notice_removal(struct store *store)
{
	if (!store->database || store->inode == inode_of(store->path))
		return;
	log_warning("%s has been removed or replaced; opening it anew", store->path);
	/* The log belongs to the old file, and must not be applied to another. */
	database_checkpoint(store->database);
	close_database(store);
}

int store_append(struct store *store, const struct segment *window)
{
	const struct profile_range *range = profile_get_range(window->profile);

	notice_removal(store);

	int r = store->database ? 0 : open_database(store);

	if (r < 0)
		return note_outcome(store, r);
	store->now_ns = window->to_ns + store->clock_ahead_ns;
	store->now_unix_ns = range->start_unix_ns + range->duration_ns;
	r = database_end(store->database,
			 database_run(store->database, "BEGIN IMMEDIATE") ?: append(store, window));
	/* The dictionary in memory is ahead of the one on disk. */
	if (r < 0) {
		close_chapter(store);
		store->wants_checkpoint = true;
	}
	return note_outcome(store, r);
}
