/* The part of store_tidy() that looks after the files that have been set aside: copying what is
 * sound in them, and deleting them in the end. */
#include <errno.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "server/store/salvage.h"
#include "server/store/store_state.h"

enum {
	MAX_SET_ASIDE_FILES = 8,
	MAX_LOSSES = 4096,
};

static bool is_known(const loss_list *losses, const struct loss *loss)
{
	array_foreach(known, losses)
		if (known->is_partial == loss->is_partial &&
		    memcmp(&known->extent, &loss->extent, sizeof(loss->extent)) == 0)
			return true;
	return false;
}

/* Adds @more to the store's losses, and drops those that have expired. */
static int update_losses(struct store *store, const loss_list *more)
{
	loss_list losses = { 0 };

	array_foreach(loss, &store->losses)
		if (!store_has_expired(store, loss->extent))
			array_push(&losses, *loss);

	bool is_changed = losses.count < store->losses.count || more->count;

	array_foreach(loss, more)
		if (!is_known(&losses, loss))
			array_push(&losses, *loss);
	if (losses.count > MAX_LOSSES)
		array_remove(&losses, 0, losses.count - MAX_LOSSES);

	int r = is_changed ? losses_save(&losses, store->options.directory) : 0;

	if (!is_changed || r < 0) {
		array_free(&losses);
		return r;
	}
	pthread_rwlock_wrlock(&store->files_lock);
	array_free(&store->losses);
	store->losses = losses;
	pthread_rwlock_unlock(&store->files_lock);
	return 0;
}

static bool has_room(const struct store *store, uint64_t size_bytes)
{
	struct statvfs disk;

	if (fstatvfs(store->directory_fd, &disk) == 0 && disk.f_blocks &&
	    (uint64_t)disk.f_bavail * disk.f_frsize < size_bytes)
		return false;
	/* A quota shows only when the room is taken. */
	return store_try_room(store, size_bytes) == 0;
}

/* Queries read the file where it is, so a copy must never take the room that new windows need. It
 * leaves as much free as it takes, and the log needs room for a chapter meanwhile. */
static bool may_copy(const struct store *store, struct set_aside *file)
{
	uint64_t log_bytes = MIN(file->size_bytes, store->options.max_disk_bytes / 8);

	if (!file->has_room)
		file->has_room = has_room(store, 2 * file->size_bytes + log_bytes);
	return file->has_room;
}

/* A chapter is copied in one transaction, so after a restart those that overlap @chapters are done.
 * Returns the newest that is not, or NULL. */
static const struct chapter *next_chapter(const struct store *store, struct set_aside *file,
					  const chapter_list *chapters)
{
	const chapter_list *own = &file->contents->chapters;

	for (; file->done_count < own->count; file->done_count++) {
		const struct chapter *chapter = &own->items[own->count - 1 - file->done_count];

		if (!chapter_list_overlaps(chapters, &chapter->head) &&
		    !store_has_expired(store, head_extent(&chapter->head)))
			return chapter;
	}
	return NULL;
}

int store_salvage_step(struct store *store, const chapter_list *chapters)
{
	array_foreach(file, &store->set_aside) {
		const struct chapter *chapter =
			file->contents ? next_chapter(store, file, chapters) : NULL;

		if (!chapter || !may_copy(store, file))
			continue;

		loss_list losses = { 0 };
		int r = salvage_chapter(chapter, store->database, &losses)
				?: update_losses(store, &losses);

		array_free(&losses);
		file->done_count++;
		return r ?: 1;
	}
	return 0;
}

void store_restart_salvage(struct store *store)
{
	array_foreach(file, &store->set_aside) {
		file->done_count = 0;
		file->has_room = false;
	}
}

static void finish_salvage(struct store *store, struct set_aside *file)
{
	/* The checkpoint syncs the copies. */
	if (!file->contents || file->done_count < file->contents->chapters.count ||
	    database_checkpoint(store->database) < 0)
		return;
	pthread_rwlock_wrlock(&store->files_lock);
	if (set_aside_mark_salvaged(file) == 0)
		log_info(
			"all that is readable in %s has been copied; dwell no longer needs that file",
			file->path);
	store->skips_io_errors = false;
	pthread_rwlock_unlock(&store->files_lock);
}

uint64_t store_set_aside_bytes(const struct store *store)
{
	uint64_t size_bytes = 0;

	array_foreach(file, &store->set_aside)
		size_bytes += file->size_bytes;
	return size_bytes;
}

/* A full history and its damaged original do not both fit into the limit, so the newest file is
 * spared. One that has yet to be copied is history, and such files have a limit's worth of room. */
static bool is_in_the_way(const struct store *store, const struct set_aside *file)
{
	const set_aside_list *files = &store->set_aside;
	const struct set_aside *newest = &files->items[files->count - 1];
	uint64_t size_bytes = store_set_aside_bytes(store);

	if (file == newest)
		return false;
	if (!file->is_salvaged)
		return size_bytes - newest->size_bytes > store->options.max_disk_bytes;
	return files->count > MAX_SET_ASIDE_FILES ||
	       size_bytes + store_database_bytes(store) > store->options.max_disk_bytes;
}

static bool is_too_old(const struct store *store, const struct set_aside *file)
{
	return file->is_salvaged && store->now_ns >= store->keep_until_ns &&
	       file->unix_s * NS_PER_S + store->options.retention_ns < store->now_unix_ns;
}

/* Returns the oldest that should go, with those that are no longer needed first. */
static struct set_aside *choose_to_delete(const struct store *store)
{
	struct set_aside *chosen = NULL;

	array_foreach(file, &store->set_aside)
		if ((is_too_old(store, file) || is_in_the_way(store, file)) &&
		    (!chosen || file->is_salvaged > chosen->is_salvaged))
			chosen = file;
	return chosen;
}

void store_tidy_set_aside(struct store *store)
{
	struct set_aside *chosen;
	int r = 0;

	array_foreach(file, &store->set_aside)
		finish_salvage(store, file);
	while (r == 0 && (chosen = choose_to_delete(store))) {
		auto_free char *path = xstrdup(chosen->path);
		const char *limit = is_too_old(store, chosen) ? "--retention" : "--max-disk";

		pthread_rwlock_wrlock(&store->files_lock);
		r = set_aside_delete(&store->set_aside, chosen);
		pthread_rwlock_unlock(&store->files_lock);
		if (r == 0)
			log_info("deleted %s, to stay within %s", path, limit);
	}
	update_losses(store, &(loss_list){ 0 });
}

void store_notice_deletions(struct store *store)
{
	bool is_any_gone = false;

	array_foreach(file, &store->set_aside)
		is_any_gone |= file_stat(file->path, &(struct stat){ 0 }) < 0 && errno == ENOENT;
	if (!is_any_gone)
		return;
	pthread_rwlock_wrlock(&store->files_lock);
	set_aside_update(&store->set_aside, store->path);
	pthread_rwlock_unlock(&store->files_lock);
}
