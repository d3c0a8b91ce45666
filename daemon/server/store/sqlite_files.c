#include "server/store/sqlite_files.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <string.h>

#include "base/file.h"

static int open_for_sqlite(const char *path, int flags, int mode)
{
	if (strcmp(path, "/dev/urandom") == 0)
		return open(path, O_RDONLY | O_CLOEXEC);
	return file_open(path, flags, mode);
}

/* SQLite looks for a link at each step of a path, and the server may not see those directories. It
 * takes a step that does not exist as it is. */
static int find_no_link(const char *path, struct stat *status)
{
	(void)path, (void)status;
	errno = ENOENT;
	return -1;
}

static void redirect(void)
{
	sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);

	vfs->xSetSystemCall(vfs, "open", (sqlite3_syscall_ptr)open_for_sqlite);
	vfs->xSetSystemCall(vfs, "stat", (sqlite3_syscall_ptr)file_stat);
	vfs->xSetSystemCall(vfs, "lstat", (sqlite3_syscall_ptr)find_no_link);
	vfs->xSetSystemCall(vfs, "unlink", (sqlite3_syscall_ptr)file_unlink);
}

void sqlite_files_redirect(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, redirect);
}
