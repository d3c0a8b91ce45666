/* A perf map or jitdump, as far as it has been read, and the names that it gives to addresses.
 * The calls block; only one thread may use a log at a time. They return 0 or -errno. */
#pragma once

#include "collector/runtimes/jit/code_index.h"

/* An address, and how long the file was when it was sampled. */
struct code_question {
	uint64_t frame;
	uint64_t from_bytes, until_bytes;
	/* If it has an answer. Belongs to the struct code_answers. */
	const struct object_line *line;
	bool is_in_doubt; /* it has none because the address may have held two functions */
};

struct code_answers {
	ARRAY(struct code_question) questions;
	ARRAY(struct object_names *) batches;
};

void code_answers_clear(struct code_answers *answers);

/* Starts as zeroes, but for the first three members. */
struct code_log {
	const struct code_dialect *dialect;
	bool is_snapshot;   /* the file is rewritten whole, and never appended to */
	size_t limit_bytes; /* for the index, and again for the names of one call */

	const struct code_format *format;
	struct code_status status;
	struct code_index index;
	/* A record's position is its offset plus the sizes of the file's earlier versions. */
	uint64_t base_position;
	uint64_t read_offset, tail_hash;
	uint64_t owed_until_ns; /* when what has been read is paid for */
	unsigned versions;
};

/* Reads what is new in the file behind the O_PATH descriptor @fd, and answers the questions, whose
 * order it changes. An address that may have held two functions while it was sampled gets none. */
int code_log_answer(struct code_log *log, struct spawner *spawner, int fd,
		    const struct code_format *format, const struct code_owner *owner,
		    struct code_answers *answers);
void code_log_clear(struct code_log *log);
