/* The sandboxed process that reads one perf map or jitdump, and the calls to it. They block, and
 * return 0 or -errno. The worker is a fork of this program, so pointers to constants hold in it. */
#pragma once

#include "helper/helper.h"
#include "helper/spawner.h"
#include "object/info.h"
#include "worker/jit/code_file.h"

/* What a runtime's text for a piece of code says. */
struct code_name {
	struct buffer function;
	const char *file; /* within the text, or NULL */
	uint32_t line;
};

/* How one runtime writes its files. */
struct code_dialect {
	/* Gives all versions of a function one name, and may change @text for that. If it appends
	 * no function, @text is used. May be NULL. */
	void (*tidy)(char *text, struct code_name *name);
	/* How far the addresses of a jitdump's lines lie past their instructions. */
	uint32_t line_address_bias;
	bool omits_code; /* from its perf map, with some flags */
};

/* Whose file it has to be. */
struct code_owner {
	uint32_t uid; /* or root's */
	/* A file that was last written outside this span is another process's of the same PID. */
	uint64_t from_unix_ns, until_unix_ns;
};

struct code_status {
	uint64_t size_bytes, written_unix_ns;
	bool is_unlinked;
};

struct code_entry {
	uint64_t start;
	uint64_t offset; /* of its record; for a move, the code's old start */
	uint32_t size_bytes;
	uint32_t name_hash; /* 0 for a move */
};

struct code_scan {
	ARRAY(struct code_entry) entries;
	uint64_t next_offset;
	/* Of the bytes before next_offset: it changes if the file is rewritten. */
	uint64_t tail_hash;
};

struct code_query {
	uint64_t offset;
	uint32_t code_offset, name_hash;
};

enum {
	CODE_MAX_QUERIES = 256
};

/* Takes an O_PATH descriptor. Fails with -EPERM unless the file is @owner's. */
int code_worker_start(struct spawner *spawner, int fd, const struct code_format *format,
		      const struct code_dialect *dialect, const struct code_owner *owner,
		      struct helper **worker, struct code_status *status);
/* Reads some of the records that start from @offset and before @until_offset. */
int code_worker_scan(struct helper *worker, uint64_t offset, uint64_t until_offset,
		     struct code_scan *scan);
/* Gives a place for each query, without lines if its record is no longer what it was. */
int code_worker_name(struct helper *worker, const struct code_query *queries, size_t count,
		     struct object_names **names);
