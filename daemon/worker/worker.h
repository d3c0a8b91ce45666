/* The process that parses one file, and the messages that it exchanges with the daemon. */
#pragma once

#include "object/info.h"
#include "worker/elf/debug_file.h"

enum {
	/* A worker that has loaded DWARF waits this long for more to do. */
	WORKER_IDLE_S = 30
};

enum worker_task {
	WORKER_IDENTIFY,  /* nothing -> struct object_info */
	WORKER_TABLE,     /* the numbers of the wanted parts -> the table's words */
	WORKER_SYMBOLS,   /* file offsets -> an encoded struct naming */
	WORKER_LINES,     /* an encoded struct naming -> the same with lines; can be repeated */
	WORKER_MARKERS,   /* nothing -> an encoded struct object_sites */
	WORKER_FUNCTIONS, /* a glob with its NUL -> the same */
};

/* The task's input follows. With a worker's first request come the O_PATH descriptors of the file
 * and, if there is one, of the process's root. */
struct worker_request {
	enum worker_task task;
	bool wants_debug_files;
	bool is_last_try; /* no worker with more memory would follow this one */
	uint64_t count;   /* of places */
	uint64_t memory_bytes, limit_bytes;
	uint64_t parts_limit_bytes; /* of a table without its directory */
	struct object_info info;
	struct supplement_link supplement;
	char path[PATH_MAX], cache_dir[PATH_MAX];
};

/* Follows the task's output, so that a large one can be used where it was received. */
struct worker_report {
	int32_t result; /* 0 or -errno */
	uint16_t lacks_supplement;
	uint16_t holds_files; /* to page their DWARF */
	/* What WORKER_SYMBOLS has found for WORKER_LINES. */
	uint64_t dwarf_bytes;
	struct supplement_link supplement;
};

int worker_main(int socket);
