#include "cli/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

/* A file system can turn read-only and back. Its history can be read meanwhile. */
static bool can_use(const char *path)
{
	if (faccessat(AT_FDCWD, path, R_OK | X_OK, AT_EACCESS) < 0)
		return false;
	return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 || errno == EROFS;
}

int data_dir_prepare(const char *path)
{
	struct stat status;

	if (g_mkdir_with_parents(path, 0700) < 0 || stat(path, &status) < 0 || !can_use(path))
		return log_error(-errno,
				 "cannot use the data directory %s: %m; choose another with "
				 "--data-dir",
				 path);
	/* dwell is privileged, so whoever could plant a link there could make it write anywhere. */
	if (status.st_uid != geteuid())
		return log_error(-EPERM,
				 "the data directory %s belongs to another user; chown it, or "
				 "choose another with --data-dir",
				 path);
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return log_error(-EPERM,
				 "other users can write to the data directory %s; chmod it to 700, "
				 "or choose another with --data-dir",
				 path);
	return 0;
}
