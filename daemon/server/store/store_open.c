/* Opening the store's files, and setting a damaged one aside. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "server/store/inspect.h"
#include "server/store/store_state.h"

/* A longer pause between two runs may be a wall clock that is wrong, and soon put right. */
#define PLAUSIBLE_PAUSE_NS (UINT64_C(30) * 24 * 3600 * NS_PER_S)
#define DOUBT_NS (3600 * NS_PER_S)
#define IO_PATIENCE_NS (600 * NS_PER_S)

enum {
	/* A check of every byte must not hold up the start. In a larger file, damage is found when
	 * it is read. */
	MAX_CHECKED_BYTES = 16 << 20,
};

static ino_t inode_of(const char *path)
{
	struct stat status;

	return file_stat(path, &status) == 0 ? status.st_ino : 0;
}

void store_close_database(struct store *store)
{
	upkeep_clear(&store->upkeep);
	store_close_chapter(store);
	sqlite3_close(take_ptr(store->database));
}

/* Returns the newest stretch that the store knows of, or zeroes. */
static struct extent find_newest(const struct store *store, const chapter_list *chapters)
{
	struct extent newest = { 0 };

	if (chapters->count)
		newest = head_extent(&chapters->items[chapters->count - 1].head);
	array_foreach(loss, &store->losses)
		if (loss->extent.to_ns > newest.to_ns)
			newest = loss->extent;
	return newest;
}

struct store_clock store_get_clock(const struct store *store)
{
	if (!store->has_clock)
		return store->options.clock;
	return (struct store_clock){ true, store->clock_ahead_ns, store->keep_until_ns };
}

uint64_t store_get_end_ns(const struct store *store)
{
	return store->has_clock ? store->now_ns - store->clock_ahead_ns : store->options.origin_ns;
}

static void continue_clock(struct store *store, struct extent newest)
{
	const struct store_options *options = &store->options;

	store->clock_ahead_ns = options->clock.ahead_ns;
	store->keep_until_ns = options->clock.keep_until_ns;
	store->has_clock = true;
	store->now_ns = MAX(options->origin_ns + store->clock_ahead_ns, newest.to_ns);
	store->now_unix_ns = options->origin_unix_ns;
}

/* The store's clock goes on from its newest window by the time that the wall clock says has passed
 * since, and never goes back. */
static void set_clock(struct store *store, struct extent newest)
{
	const struct store_options *options = &store->options;
	uint64_t origin_ns = options->origin_ns;

	/* It is set again only if another file has taken the place of this run's. */
	if (store->has_clock && newest.to_ns <= store->now_ns)
		return;
	if (options->clock.is_set && !store->has_clock) {
		continue_clock(store, newest);
		return;
	}
	if (newest.to_ns) {
		uint64_t pause_ns =
			MAX(options->origin_unix_ns, newest.to_unix_ns) - newest.to_unix_ns;

		origin_ns = newest.to_ns + pause_ns;
		if (pause_ns > PLAUSIBLE_PAUSE_NS)
			store->keep_until_ns = origin_ns + DOUBT_NS;
	}
	store->clock_ahead_ns = origin_ns - options->origin_ns;
	store->has_clock = true;
	store->now_ns = origin_ns;
	store->now_unix_ns = options->origin_unix_ns;
}

/* Only an I/O error is worth waiting for: the clock may have to go on from that file. */
static int open_set_aside(struct store *store)
{
	array_foreach(file, &store->set_aside) {
		if (file->is_salvaged || file->contents)
			continue;

		int r = raw_database_open(file->path, store->skips_io_errors, &file->contents);

		if (r == -EIO)
			return r;
		/* Its sums may cover windows that are lost, and replies should agree on which are.
		 */
		for (size_t i = 0; r == 0 && i < file->contents->chapters.count; i++)
			file->contents->chapters.items[i].state = CHAPTER_UNSUMMED;
	}
	return 0;
}

int store_try_room(const struct store *store, uint64_t size_bytes)
{
	auto_close int fd = file_open(store->options.directory, O_TMPFILE | O_WRONLY, 0600);

	if (fd >= 0 && fallocate(fd, 0, 0, (off_t)size_bytes) == 0)
		return 0;
	return errno == ENOSPC || errno == EDQUOT ? -errno : 0;
}

static int open_database(struct store *store, chapter_list *chapters)
{
	if (store->is_damaged)
		return -EBADMSG;

	int r = database_open(store->path, &store->database)
			?: chapter_list_all(store->database, chapters);

	if (r == 0 && database_file_bytes(store->path, "") <= MAX_CHECKED_BYTES)
		r = inspect_structure(store->database) ?: inspect_contents(store->database, 0);
	if (r < 0) {
		store_close_database(store);
		chapters->count = 0;
	}
	/* SQLite says that of a file that it cannot create. */
	if (r == -ENOENT)
		return store_try_room(store, 1) ?: r;
	return r;
}

static int move_aside(struct store *store)
{
	int r = set_aside_move(&store->set_aside, store->path,
			       store->now_unix_ns ?: store->options.origin_unix_ns);

	store->is_damaged = inode_of(store->path) != 0;
	if (r < 0)
		return r;
	store_count(store, &store->stats.damage_count);
	log_warning(
		"%s is damaged, and has been set aside as %s; what is readable in it stays in the "
		"history, and storing goes on",
		store->path, store->set_aside.items[store->set_aside.count - 1].path);
	return open_set_aside(store);
}

static int open_for_writing(struct store *store, chapter_list *chapters)
{
	int r = store->losses.count ? 0 : losses_load(&store->losses, store->options.directory);

	if (r < 0)
		log_error(r, "cannot read %s/" LOSSES_NAME ": %m", store->options.directory);
	r = set_aside_update(&store->set_aside, store->path) ?: open_set_aside(store);
	if (r < 0)
		return r;
	r = open_database(store, chapters);
	if (r != -EBADMSG)
		return r;
	return move_aside(store) ?: open_database(store, chapters);
}

/* Even to read, SQLite needs to make files. */
static int open_for_reading(struct store *store)
{
	if (store->unopened)
		return 0;

	int r = raw_database_open(store->path, store->skips_io_errors, &store->unopened);

	return r == -ENOENT ? 0 : r;
}

int store_open_files(struct store *store)
{
	chapter_list chapters = { 0 };

	pthread_rwlock_wrlock(&store->files_lock);
	store_close_database(store);
	store_restart_salvage(store);
	if (store->inode != inode_of(store->path)) {
		raw_database_free(take_ptr(store->unopened));
		store->is_damaged = false;
	}

	ino_t inode = inode_of(store->path);
	int r = open_for_writing(store, &chapters);

	store->inode = inode_of(store->path);
	if (r == 0 || store->inode != inode)
		raw_database_free(take_ptr(store->unopened));
	store->is_unreadable = r < 0 && open_for_reading(store) < 0;
	store_add_raw_chapters(store, &chapters);
	if (r == 0 || !store_has_unreadable_file(store))
		set_clock(store, find_newest(store, &chapters));
	store->upkeep.has_leftovers = store->wants_checkpoint = true;
	store_report(store, &chapters);
	pthread_rwlock_unlock(&store->files_lock);
	array_free(&chapters);
	return r;
}

bool store_has_unreadable_file(const struct store *store)
{
	array_foreach(file, &store->set_aside)
		if (!file->is_salvaged && !file->contents)
			return true;
	return store->is_unreadable;
}

static void add_chapters(chapter_list *chapters, const struct raw_database *raw)
{
	if (!raw)
		return;
	array_foreach(chapter, &raw->chapters)
		if (!chapter_list_overlaps(chapters, &chapter->head))
			array_push(chapters, *chapter);
}

void store_add_raw_chapters(const struct store *store, chapter_list *chapters)
{
	add_chapters(chapters, store->unopened);
	array_foreach(file, &store->set_aside)
		add_chapters(chapters, file->contents);
	chapter_list_sort(chapters);
}

/* SQLite would go on writing to a file that nobody can open any more. */
int store_ensure_open(struct store *store)
{
	if (store->database && store->inode == inode_of(store->path))
		return 0;
	if (store->database) {
		log_warning("%s has been removed or replaced; opening it anew", store->path);
		/* The log belongs to the old file, and must not be applied to another. */
		database_checkpoint(store->database);
	}
	return store_open_files(store);
}

int store_replace_database(struct store *store)
{
	store->is_damaged = true;
	return store_open_files(store);
}

bool store_inspect(struct store *store, int64_t chapter)
{
	sqlite3 *database = NULL;

	/* The writer's connection would answer from its cache. */
	int r = database_open_snapshot(store->path, &database);

	if (r == 0 && chapter)
		r = inspect_contents(database, chapter);
	if (r == 0)
		r = inspect_structure(database);
	sqlite3_close(database);
	return r == -EBADMSG;
}

void store_note_io_error(struct store *store, uint64_t *since_ns)
{
	bool was_skipping = store->skips_io_errors, has_set_aside = false;

	if (!*since_ns)
		*since_ns = clock_now_ns();
	if (clock_now_ns() - *since_ns < (store->options.io_patience_ns ?: IO_PATIENCE_NS)) {
		/* A connection remembers such an error, and would take later damage for another. */
		if (store->database)
			store_open_files(store);
		return;
	}
	*since_ns = 0;
	store->skips_io_errors = true;
	pthread_rwlock_wrlock(&store->files_lock);
	array_foreach(file, &store->set_aside) {
		raw_database_free(take_ptr(file->contents));
		has_set_aside |= !file->is_salvaged;
	}
	pthread_rwlock_unlock(&store->files_lock);
	/* The bad blocks may be in a file that has been set aside already. */
	store->is_damaged = was_skipping || !has_set_aside;
	store_open_files(store);
}
