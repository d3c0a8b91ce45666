#include "helper/file_grants.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

enum {
	DATA_OPEN_FLAGS = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC,
	DATA_MODES = S_IRUSR | S_IWUSR,
};

void file_grants_add(file_grants *grants, enum file_grant_kind kind, const char *path)
{
	if (path)
		array_push(grants, (struct file_grant){ kind, path });
}

/* SQLite makes a path absolute, and takes out its dots and double slashes. No file system is asked:
 * the path that is then used is always the grant's. */
static bool is_same_path(const char *first, const char *second)
{
	auto_free char *start = getcwd(NULL, 0);
	auto_free char *whole_first = g_canonicalize_filename(first, start ?: "/");
	auto_free char *whole_second = g_canonicalize_filename(second, start ?: "/");

	/* GLib keeps two slashes at the start. */
	return strcmp(whole_first + strspn(whole_first, "/"),
		      whole_second + strspn(whole_second, "/")) == 0;
}

/* Returns @directory and the last name of @path, or NULL if the server may keep no file there. */
static char *place_in(const char *directory, const char *path)
{
	auto_free char *parent = g_path_get_dirname(path);
	const char *name = basename(path);

	if (!*name || *name == '.' || g_ascii_strcasecmp(name, DOWNLOADS_NAME) == 0)
		return NULL;
	return is_same_path(parent, directory) ? xasprintf("%s/%s", directory, name) : NULL;
}

static int open_regular_file(struct file_call call)
{
	struct stat status;

	call.flags = (call.flags & DATA_OPEN_FLAGS) | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;

	auto_close int fd = file_call_directly(&call, NULL);

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	return take_fd(&fd);
}

static int call_on_data_file(const char *directory, struct file_call call, struct stat *status)
{
	auto_free char *path = place_in(directory, call.path);
	auto_free char *new_path = NULL;

	if (call.operation == FILE_RENAME)
		new_path = place_in(directory, call.second_path);
	if (!path || (call.operation == FILE_RENAME && !new_path))
		return -EACCES;
	call.path = path;
	call.second_path = new_path;
	call.mode &= DATA_MODES;
	if (call.operation == FILE_OPEN)
		return open_regular_file(call);
	call.flags = O_NOFOLLOW;
	return file_call_directly(&call, status);
}

static int call_in_data_dir(const char *directory, const struct file_call *call,
			    struct stat *status)
{
	struct file_call own = { FILE_OPEN, O_RDONLY | O_DIRECTORY, DATA_MODES, .path = directory };

	if (call->operation == FILE_OPEN_IN_ROOT)
		return -EACCES;
	if (call->operation != FILE_OPEN || !is_same_path(call->path, directory))
		return call_on_data_file(directory, *call, status);
	/* O_EXCL keeps such a file from ever getting a name. */
	if ((call->flags & O_TMPFILE) == O_TMPFILE)
		own.flags = O_TMPFILE | O_WRONLY | O_EXCL;
	return file_call_directly(&own, NULL);
}

static int call_on_file(const char *path, const struct file_call *call, struct stat *status)
{
	bool only_reads = call->operation == FILE_STAT ||
			  (call->operation == FILE_OPEN && (call->flags & DATA_OPEN_FLAGS) == 0);
	struct file_call own = { call->operation, O_RDONLY | O_NOCTTY, .path = path };

	if (!only_reads || strcmp(call->path, path) != 0)
		return -EACCES;
	return file_call_directly(&own, status);
}

static int call_in_source_tree(const char *directory, const struct file_call *call)
{
	if (call->operation != FILE_OPEN_IN_ROOT || strcmp(call->path, directory) != 0)
		return -EACCES;
	if (call->second_path[0] == '.' || strstr(call->second_path, "/."))
		return -EACCES;
	return file_call_directly(call, NULL);
}

static int call_with(const struct file_grant *grant, const struct file_call *call,
		     struct stat *status)
{
	switch (grant->kind) {
	case GRANT_FILE:
		return call_on_file(grant->path, call, status);
	case GRANT_SOURCE_TREE:
		return call_in_source_tree(grant->path, call);
	case GRANT_DATA_DIR:
		return call_in_data_dir(grant->path, call, status);
	}
	return -EACCES;
}

int file_grants_call(const file_grants *grants, const struct file_call *call, struct stat *status)
{
	array_foreach(grant, grants) {
		int r = call_with(grant, call, status);

		if (r != -EACCES)
			return r;
	}
	return -EACCES;
}
