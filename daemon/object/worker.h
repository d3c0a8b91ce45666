/* The process that parses one file, and the messages that it exchanges with the daemon. */
#pragma once

#include <limits.h>

#include "object/objects.h"

enum worker_task {
	WORKER_IDENTIFY, /* nothing -> struct object_info */
	WORKER_TABLE,    /* nothing -> the table's words */
	WORKER_SYMBOLS,  /* file offsets -> an encoded struct naming */
};

/* The task's input follows. With it come the O_PATH descriptors of the file and, if there is one,
 * of the process's root. */
struct worker_request {
	enum worker_task task;
	uint64_t count; /* of places */
	uint64_t memory_bytes, limit_bytes;
	struct object_info info;
};

/* The task's output comes first, so that a large one is used where it was received. */
struct worker_report {
	int64_t result; /* 0 or -errno */
};

int worker_main(int socket);
