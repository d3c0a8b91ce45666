#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "server/store/store_state.h"

#define MAX_CHAPTER_NS (3600 * NS_PER_S)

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

uint64_t store_database_bytes(const struct store *store)
{
	return database_file_bytes(store->path, "") + database_file_bytes(store->path, "-wal") +
	       database_file_bytes(store->path, "-shm");
}

void store_report(struct store *store, const chapter_list *chapters)
{
	uint64_t disk_bytes = store_database_bytes(store) + store_set_aside_bytes(store);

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

void store_count(struct store *store, uint64_t *counter)
{
	pthread_mutex_lock(&store->lock);
	++*counter;
	pthread_mutex_unlock(&store->lock);
}

void store_close_chapter(struct store *store)
{
	chapter_writer_clear(&store->open);
	store->slot.window_count = 0;
}

int store_note_outcome(struct store *store, int result)
{
	if (result < 0 && result != store->trouble)
		log_error(result,
			  "cannot write to %s: %m; new history is kept in memory until that works",
			  store->path);
	else if (result == 0 && store->trouble)
		log_info("writing to %s again", store->path);
	store->trouble = result;
	store_report(store, NULL);
	return result;
}

static int lock_directory(struct store *store, const char *directory)
{
	store->directory_fd = file_open(directory, O_RDONLY | O_DIRECTORY, 0);
	if (store->directory_fd >= 0 && flock(store->directory_fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	/* It has been removed while dwell ran, which is a failure to write like any other. */
	if (errno == ENOENT)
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
				 .files_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .is_inspected = PTHREAD_COND_INITIALIZER };

	int r = lock_directory(store, options->directory);

	if (r < 0)
		return r;
	r = store_open_files(store);
	if (r == -EPROTO)
		return log_error(
			r,
			"%s has a newer format than this dwell's, which is %d; upgrade dwell, "
			"or choose another directory with --data-dir",
			store->path, DATABASE_FORMAT);
	store_note_outcome(store, r);
	*out = take_ptr(store);
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	/* A clean stop leaves one file. */
	if (store->database && !store->is_suspect)
		sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	store_close_database(store);
	raw_database_free(store->unopened);
	set_aside_clear(&store->set_aside);
	array_free(&store->losses);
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
	struct chapter_cursor cursor =
		chapter_cursor_over(store->database, &open->chapter, DRAFT_PARTS, &open->names);
	struct draft draft = { 0 };

	cursor.window = slot->last_window;
	cursor.left.from_ns = slot->from_ns;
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
	return head_is_seam(head_extent(&store->open.chapter.head).to_unix_ns, next->start_unix_ns);
}

static int begin_slot(struct store *store, const struct segment *window)
{
	struct slot *slot = &store->slot;
	int r = is_polled(slot) ? join_slot(store) : 0;

	if (is_chapter_full(store) || !follows_chapter(store, profile_get_range(window->profile)))
		store_close_chapter(store);
	runs_copy(&slot->runs, &store->open.runs);
	*slot = (struct slot){ .name = window->slot,
			       .from_ns = window->from_ns + store->clock_ahead_ns,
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

static int commit_window(struct store *store, const struct segment *window)
{
	const struct profile_range *range = profile_get_range(window->profile);

	store->now_ns = window->to_ns + store->clock_ahead_ns;
	store->now_unix_ns = range->start_unix_ns + range->duration_ns;

	int r = database_end(store->database, database_run(store->database, "BEGIN IMMEDIATE")
						      ?: append(store, window));

	/* The dictionary in memory is ahead of the one on disk. */
	if (r < 0) {
		store_close_chapter(store);
		store->wants_checkpoint = true;
	}
	return r;
}

int store_append(struct store *store, const struct segment *window)
{
	int r = store_ensure_open(store) ?: commit_window(store, window);

	if (r == -EBADMSG && store->database)
		r = store_replace_database(store) ?: commit_window(store, window);
	/* SQLite never tries again to write a file that it has found read-only. */
	if (r == -EROFS && store->database)
		r = store_open_files(store) ?: commit_window(store, window);
	if (r == -EIO)
		store_note_io_error(store, &store->storing_fails_since_ns);
	else
		store->storing_fails_since_ns = 0;
	return store_note_outcome(store, r);
}
