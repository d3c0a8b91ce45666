#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"

static file_call_fn *make_call = file_call_directly;

static int or_errno(int result)
{
	return result < 0 ? -errno : result;
}

static int open_in_root(const char *directory, const char *path)
{
	auto_close int root_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return root_fd < 0 ? -ENOENT : path_open_in_root(root_fd, path);
}

int file_call_directly(const struct file_call *call, struct stat *status)
{
	int at_flags = call->flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0;

	switch (call->operation) {
	case FILE_OPEN:
		return or_errno(open(call->path, call->flags | O_CLOEXEC, call->mode));
	case FILE_OPEN_IN_ROOT:
		return open_in_root(call->path, call->second_path);
	case FILE_STAT:
		return or_errno(fstatat(AT_FDCWD, call->path, status, at_flags));
	case FILE_UNLINK:
		return or_errno(unlink(call->path));
	case FILE_RENAME:
		return or_errno(rename(call->path, call->second_path));
	case FILE_CHMOD:
		return or_errno(fchmodat(AT_FDCWD, call->path, call->mode, at_flags));
	}
	return -EINVAL;
}

void file_delegate_calls(file_call_fn *delegate)
{
	make_call = delegate;
}

static int call_as_libc(struct file_call call, struct stat *status)
{
	int r = make_call(&call, status);

	if (r >= 0)
		return r;
	errno = -r;
	return -1;
}

int file_open(const char *path, int flags, int mode)
{
	return call_as_libc((struct file_call){ FILE_OPEN, flags, mode, .path = path }, NULL);
}

int file_stat(const char *path, struct stat *status)
{
	return call_as_libc((struct file_call){ FILE_STAT, .path = path }, status);
}

int file_lstat(const char *path, struct stat *status)
{
	return call_as_libc((struct file_call){ FILE_STAT, O_NOFOLLOW, .path = path }, status);
}

int file_unlink(const char *path)
{
	return call_as_libc((struct file_call){ FILE_UNLINK, .path = path }, NULL);
}

int file_rename(const char *from, const char *to)
{
	return call_as_libc((struct file_call){ FILE_RENAME, .path = from, .second_path = to },
			    NULL);
}

int file_chmod(const char *path, mode_t mode)
{
	return call_as_libc((struct file_call){ FILE_CHMOD, .mode = mode, .path = path }, NULL);
}

int file_open_in_root(const char *directory, const char *path)
{
	struct file_call call = { FILE_OPEN_IN_ROOT, .path = directory, .second_path = path };

	return make_call(&call, NULL);
}

int file_read(struct buffer *buffer, const char *path, size_t limit_bytes)
{
	auto_close int fd = file_open(path, O_RDONLY, 0);

	return fd < 0 ? -errno : buffer_read_fd(buffer, fd, limit_bytes);
}

static int write_to_disk(int fd, const char *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, data + done, size - done));

		if (written < 0)
			return -errno;
		done += written;
	}
	return or_errno(fsync(fd));
}

int file_replace(const char *path, const void *data, size_t size)
{
	auto_free char *draft = xasprintf("%s.new", path);
	auto_close int fd = file_open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);

	if (fd < 0)
		return -errno;

	int r = write_to_disk(fd, data, size);

	if (r == 0)
		r = or_errno(file_rename(draft, path));
	if (r < 0)
		file_unlink(draft);
	return r;
}
