/* The reader's helper process, and the messages between it and reader.c. */
#pragma once

#include "collector/reader/reader.h"

enum reader_operation {
	READER_SCAN,
	READER_READ,
	READER_INSPECT,
	READER_OPEN,
	READER_OPEN_TMP,
	READER_OPEN_AT, /* comes with the descriptor of a directory */
	READER_NAME_OWNER
};

/* Followed by a string: the path of a file or a cgroup, or "". For READER_INSPECT, by its input;
 * for READER_READ, by @count of struct memory_read. */
struct reader_request {
	uint64_t operation;
	uint64_t count;
	struct open_request target;
	reader_inspect_fn *inspect; /* the helper is a fork of the same program */
};

/* A reply is its contents and then, so that those need not be moved, an int: 0 or -errno.
 *
 *   READER_SCAN        the executable's path, then a struct map_report and a path for each mapping
 *   READER_READ        for each read an ssize_t, which is its size or -errno, and the bytes
 *   READER_INSPECT     the output
 *   READER_OPEN        a struct opened_file, with its two descriptors
 *   READER_OPEN_TMP    a struct temp_dir, with its descriptor if it has one
 *   READER_OPEN_AT     a struct opened_file, with one descriptor
 *   READER_NAME_OWNER  the names of the container, the pod and the namespace */
int reader_helper_main(int socket);
