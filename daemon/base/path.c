#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"

int path_find_in_root(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

int path_reopen(int path_fd)
{
	struct statfs system;
	struct stat status;

	if (fstat(path_fd, &status) < 0 || fstatfs(path_fd, &system) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode) || status.st_size == 0 || system.f_type == PROC_SUPER_MAGIC ||
	    system.f_type == SYSFS_MAGIC)
		return -ENOEXEC;

	auto_free char *path = xasprintf("/proc/self/fd/%d", path_fd);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int path_open_in_root(int root_fd, const char *path)
{
	auto_close int path_fd = path_find_in_root(root_fd, path);

	return path_fd < 0 ? path_fd : path_reopen(path_fd);
}
