#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/terminal/page.h"

struct output {
	char *name;
	/* A file is either replaced by its path, or written through a descriptor. */
	char *path;
	mode_t mode;
	int fd;
	bool is_overwritten;
};

/* Makes and removes what a replacement would make. Permissions alone do not tell that. */
static int probe_directory(const char *path)
{
	auto_free char *name = xasprintf("%s.XXXXXX", path);
	auto_close int fd = mkostemp(name, O_CLOEXEC);

	return fd < 0 || unlink(name) < 0 ? -errno : 0;
}

static int share_stream(struct output *output, int stream)
{
	output->fd = fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return output->fd < 0 ? -errno : 0;
}

static bool is_stream(const struct stat *file, int stream)
{
	struct stat status;

	return fstat(stream, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

static int open_existing(struct output *output, const char *path, const struct stat *status)
{
	/* /dev/stdout, which may be appending to a log. */
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
		if (is_stream(status, stream))
			return share_stream(output, stream);

	output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (output->fd < 0)
		return -errno;
	if (!S_ISREG(status->st_mode))
		return 0;

	auto_free char *target = realpath(path, NULL);

	/* A new file would lose the owner or the other links, or cannot be made there. */
	output->is_overwritten = !target || status->st_uid != geteuid() || status->st_nlink > 1 ||
				 probe_directory(target) < 0;
	if (!output->is_overwritten) {
		fd_close(&output->fd);
		output->path = take_ptr(target);
		output->mode = status->st_mode & ACCESSPERMS;
	}
	return 0;
}

static int open_path(struct output *output, const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0)
		return open_existing(output, path, &status);
	if (errno != ENOENT)
		return -errno;
	output->path = xstrdup(path);
	return probe_directory(path);
}

int output_new(const char *path, bool is_binary, struct output **out)
{
	scoped(output) *output = xcalloc(1, sizeof(*output));
	bool is_standard = !path || strcmp(path, "-") == 0;

	*output = (struct output){ .name = xstrdup(is_standard ? "standard output" : path),
				   .mode = DEFFILEMODE,
				   .fd = -1 };

	int r = is_standard ? share_stream(output, STDOUT_FILENO) : open_path(output, path);

	if (r < 0)
		return log_error(r, "cannot write to %s: %m; choose another file with -o",
				 output->name);
	if (is_binary && isatty(output->fd))
		return log_error(-ENOTTY, "this format is binary and would garble the terminal; "
					  "give -o FILE, a pipe, or --format text");
	*out = take_ptr(output);
	return 0;
}

static int write_all(int fd, const char *data, size_t size)
{
	for (ssize_t written; size; data += written, size -= written)
		if ((written = TEMP_FAILURE_RETRY(write(fd, data, size))) < 0)
			return -errno;
	return 0;
}

static int write_to_terminal(int fd, const struct buffer *contents)
{
	auto_buffer safe = { 0 };

	for (size_t at = 0, length; at < contents->size; at += length + 1) {
		length = strcspn(contents->data + at, "\r\n\t");

		auto_free char *piece = g_strndup(contents->data + at, length);
		auto_free char *printable = text_make_printable(piece);
		char end = contents->data[at + length];

		buffer_append(&safe, printable, strlen(printable));
		buffer_append(&safe, &end, end == '\n' || end == '\t');
	}
	return write_all(fd, safe.data, safe.size);
}

/* The room comes first, so that a full disk leaves the old contents. */
static int overwrite(int fd, const struct buffer *contents)
{
	if (contents->size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)contents->size) < 0 &&
	    errno != EOPNOTSUPP)
		return -errno;
	return write_all(fd, contents->data, contents->size)
		       ?: (ftruncate(fd, (off_t)contents->size) < 0 ? -errno : 0);
}

static int replace(const struct output *output, const struct buffer *contents)
{
	auto_free char *name = xasprintf("%s.XXXXXX", output->path);
	auto_close int fd = g_mkstemp_full(name, O_WRONLY | O_CLOEXEC, (int)output->mode);

	if (fd < 0)
		return -errno;

	int r = write_all(fd, contents->data, contents->size);

	if (r == 0 && (fsync(fd) < 0 || rename(name, output->path) < 0))
		r = -errno;
	if (r < 0)
		unlink(name);
	return r;
}

int output_write(struct output *output, const struct buffer *contents)
{
	int r;

	if (output->path)
		r = replace(output, contents);
	else if (output->is_overwritten)
		r = overwrite(output->fd, contents);
	else if (isatty(output->fd))
		r = write_to_terminal(output->fd, contents);
	else
		r = write_all(output->fd, contents->data, contents->size);
	return r < 0 ? log_error(r, "cannot write to %s: %m", output->name) : 0;
}

bool output_is_file(const struct output *output)
{
	return output->path || output->is_overwritten;
}

bool output_shares_stream(const struct output *output, int stream)
{
	struct stat status;

	return fstat(output->fd, &status) == 0 && !S_ISCHR(status.st_mode) &&
	       is_stream(&status, stream);
}

size_t output_columns(const struct output *output)
{
	return page_terminal_columns(output->fd);
}

void output_free(struct output *output)
{
	if (!output)
		return;
	free(output->name);
	free(output->path);
	fd_close(&output->fd);
	free(output);
}

void output_log_comments(const struct profile *profile)
{
	size_t count;
	const uint32_t *comments = profile_get_comments(profile, &count);

	for (size_t i = 0; i < count; i++)
		log_info("%s", profile_get_string(profile, comments[i]));
}
