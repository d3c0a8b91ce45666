#include "server/store/set_aside.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define INFIX ".damaged-"

static void forget(set_aside_list *files, struct set_aside *file)
{
	raw_database_free(file->contents);
	free(file->path);
	array_remove(files, file - files->items, 1);
}

void set_aside_clear(set_aside_list *files)
{
	while (files->count)
		forget(files, files->items);
	array_free(files);
}

static int remove_file(const char *path, const char *suffix)
{
	auto_free char *name = xasprintf("%s%s", path, suffix);

	return file_unlink(name) < 0 && errno != ENOENT ? -errno : 0;
}

static int move_log(const char *from, const char *to)
{
	auto_free char *from_log = xasprintf("%s-wal", from), *to_log = xasprintf("%s-wal", to);

	if (!database_file_bytes(from, "-wal") || database_file_bytes(to, "-wal"))
		return 0;
	return file_rename(from_log, to_log) < 0 ? -errno : 0;
}

static void add(set_aside_list *files, const char *path, uint64_t unix_s)
{
	array_foreach(file, files)
		if (file->unix_s == unix_s)
			return;
	array_push(files, (struct set_aside){ xasprintf("%s" INFIX "%" PRIu64, path, unix_s),
					      .unix_s = unix_s });
}

static int add_new_files(set_aside_list *files, const char *path)
{
	g_autofree char *name = g_path_get_dirname(path);
	const char *prefix = DATABASE_NAME INFIX;
	auto_close int fd = file_open(name, O_RDONLY | O_DIRECTORY, 0);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	uint64_t unix_s;

	if (!directory)
		return -errno;
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (g_str_has_prefix(entry->d_name, prefix) &&
		    text_parse_number(entry->d_name + strlen(prefix), 0, UINT64_MAX / NS_PER_S,
				      &unix_s) == 0)
			add(files, path, unix_s);
	closedir(directory);
	return 0;
}

static int oldest_first(const void *a, const void *b)
{
	return compare_numbers(((const struct set_aside *)a)->unix_s,
			       ((const struct set_aside *)b)->unix_s);
}

static int measure(set_aside_list *files, struct set_aside *file)
{
	struct stat status = { 0 };

	if (file_lstat(file->path, &status) < 0 && errno != ENOENT)
		return -errno;
	if (!S_ISREG(status.st_mode)) {
		forget(files, file);
		return 0;
	}
	file->size_bytes = status.st_size + database_file_bytes(file->path, "-wal");
	file->is_salvaged = !(status.st_mode & S_IWUSR);
	return 0;
}

/* The file is renamed before its log. SQLite would delete a log that it finds without one. */
static int finish_move(const set_aside_list *files, const char *path)
{
	const struct set_aside *newest = files->count ? &files->items[files->count - 1] : NULL;

	if (!newest || newest->contents || newest->is_salvaged ||
	    file_stat(path, &(struct stat){ 0 }) == 0)
		return 0;
	return move_log(path, newest->path) ?: remove_file(path, "-wal") ?: remove_file(path, "-shm");
}

static int measure_all(set_aside_list *files)
{
	int r = 0;

	for (size_t i = files->count; r == 0 && i > 0; i--)
		r = measure(files, &files->items[i - 1]);
	return r;
}

int set_aside_update(set_aside_list *files, const char *path)
{
	int r = add_new_files(files, path) ?: measure_all(files);

	if (r < 0)
		return r;
	array_sort(files, oldest_first);
	r = finish_move(files, path);
	/* What is there can be read meanwhile. */
	return r < 0 && r != -EROFS ? r : measure_all(files);
}

int set_aside_move(set_aside_list *files, const char *path, uint64_t now_unix_ns)
{
	uint64_t unix_s = now_unix_ns / NS_PER_S;

	array_foreach(file, files)
		unix_s = MAX(unix_s, file->unix_s + 1);

	auto_free char *new_path = xasprintf("%s" INFIX "%" PRIu64, path, unix_s);

	if (file_chmod(path, 0600) < 0 || file_rename(path, new_path) < 0)
		return -errno;
	return set_aside_update(files, path);
}

int set_aside_mark_salvaged(struct set_aside *file)
{
	if (file_chmod(file->path, 0400) < 0 && errno != ENOENT)
		return -errno;
	raw_database_free(take_ptr(file->contents));
	file->is_salvaged = true;
	return 0;
}

int set_aside_delete(set_aside_list *files, struct set_aside *file)
{
	int r = remove_file(file->path, "-wal") ?: remove_file(file->path, "-shm")
			?: remove_file(file->path, "");

	if (r == 0)
		forget(files, file);
	return r;
}
