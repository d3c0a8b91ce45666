/* Reaching the files that the settings name: those of the data directory, secrets and sources.
 *
 * The server may neither write nor read any of them by itself, and has helper/file_broker.h do it.
 * In any other process these are plain system calls. All are thread-safe, and can wait for a file
 * system for ever. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

/* These stand in for the C library's functions, also within SQLite. So they return -1 and set
 * errno. */
int file_open(const char *path, int flags, int mode);
int file_stat(const char *path, struct stat *status);
int file_lstat(const char *path, struct stat *status);
int file_unlink(const char *path);
int file_rename(const char *from, const char *to);
int file_chmod(const char *path, mode_t mode);

/* As buffer_read_file(). */
int file_read(struct buffer *buffer, const char *path, size_t limit_bytes);
/* Gives @path new contents and mode 0600. A crash leaves the old ones or the new. One thread at a
 * time for each path. Returns 0 or -errno. */
int file_replace(const char *path, const void *data, size_t size);
/* As path_open_in_root(), with @directory as the root. -ENOENT if that cannot be opened. */
int file_open_in_root(const char *directory, const char *path);

enum file_operation {
	FILE_OPEN,
	FILE_OPEN_IN_ROOT,
	FILE_STAT,
	FILE_UNLINK,
	FILE_RENAME,
	FILE_CHMOD,
};

struct file_call {
	enum file_operation operation;
	int flags; /* those of open(); O_NOFOLLOW also holds for FILE_STAT and FILE_CHMOD */
	mode_t mode;
	const char *path;
	const char *second_path; /* the new name, or the path within the root; else NULL */
};

/* Returns a descriptor for the two that open, else 0, or -errno. FILE_STAT fills @status. */
typedef int file_call_fn(const struct file_call *call, struct stat *status);

/* Makes the system calls. */
file_call_fn file_call_directly;
/* From now on @delegate makes this process's calls. Call it before other threads use files. */
void file_delegate_calls(file_call_fn *delegate);
