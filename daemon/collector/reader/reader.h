/* Reads what belongs to a profiled process: its mappings, its memory and its files. Any of these
 * can block for ever, so a helper process does it and is killed at a deadline.
 *
 * The calls are thread-safe. They return 0, -ETIMEDOUT, or another -errno. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"
#include "collector/reader/owner.h"
#include "collector/reader/temp_dir.h"
#include "helper/spawner.h"

struct reader;

/* An executable mapping, as the kernel describes it. */
struct map_report {
	uint64_t start, end, offset;
	uint64_t device, inode;
	const char *path; /* within the process's root; anonymous memory has none or no leading / */
};

struct scan {
	const char *exe;
	ARRAY(struct map_report) mappings;
	struct buffer text; /* holds the strings */
};

struct file_id {
	uint64_t mount_id, device, inode;
};

/* Changes whenever a file's contents may have. */
struct file_stamp {
	struct file_id id;
	uint64_t size_bytes, changed_unix_ns;
};

/* The descriptors are O_PATH, and the caller's. */
struct opened_file {
	int fd, root_fd;
	struct file_stamp stamp, root_stamp;
	bool is_local; /* so that file_stamp_read() never blocks on it */
};

struct open_request {
	pid_t pid;
	/* If not 0, opens what the process has mapped there, which finds deleted files too. Else it
	 * opens the path within the process's root, if that has not changed since it was mapped. */
	uint64_t address;
	uint64_t device, inode, mapped_unix_ns;
};

struct memory_read {
	pid_t pid;
	uint64_t address;
	size_t size;

	int result;
	struct buffer bytes; /* as many as are mapped, possibly none */
};

struct reader *reader_new(struct spawner *spawner);
void reader_free(struct reader *reader);

/* In all of these, @pid may be any thread's ID. */
int reader_scan(struct reader *reader, pid_t pid, struct scan *scan);
void scan_clear(struct scan *scan);
/* Makes @count reads at once, since a call costs far more than a read. The bytes are the caller's.
 */
int reader_read(struct reader *reader, struct memory_read *reads, size_t count);
/* Calls @inspect in the helper, for what takes many small reads that depend on each other. */
typedef int reader_inspect_fn(pid_t pid, const void *input, struct buffer *output);
int reader_inspect(struct reader *reader, pid_t pid, reader_inspect_fn *inspect, const void *input,
		   size_t input_size, struct buffer *output);
/* Returns -ESTALE if it finds another file than the one that was mapped. */
int reader_open(struct reader *reader, const struct open_request *request, const char *path,
		struct opened_file *file);
/* Replaces @tmp, and closes the descriptor that it had. */
int reader_open_tmp(struct reader *reader, pid_t pid, struct temp_dir *tmp);
/* Gives no root, and returns -EPERM for anything but a regular file. */
int reader_open_perf_map(struct reader *reader, const struct temp_dir *tmp,
			 struct opened_file *file);
/* Sets the names that owner_read_names() finds for a cgroup. */
int reader_name_owner(struct reader *reader, const char *cgroup_path, struct owner *owner);

/* Returns the file's mode, or -errno. */
int file_stamp_read(int fd, struct file_stamp *stamp);
/* Cuts off the " (deleted)" that the kernel adds to a path. */
void path_strip_deleted(char *path);
