/* The files in which a JIT compiler lists its code: perf maps and jitdumps. They are parsed only in
 * the worker, and may be half-written, or anything at all. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"

enum {
	/* A line of a perf map, or a load in a jitdump, whose name ends later is skipped. */
	CODE_MAX_TEXT_BYTES = 16 << 10,
};

struct code_file {
	int fd;
	uint64_t size_bytes;
	uint64_t block_offset;
	struct buffer block;
};

/* Gives fewer than @size bytes at the end of the file. They hold until the next read. */
struct cursor code_file_read(struct code_file *file, uint64_t offset, size_t size);

struct code_record {
	enum {
		CODE_INCOMPLETE, /* there is nothing more to read for now */
		CODE_SKIPPED,
		CODE_LOAD,
		CODE_MOVE,
	} type;
	uint64_t next_offset;
	uint64_t start, size_bytes;
	uint64_t old_start; /* of a move */
	char text[CODE_MAX_TEXT_BYTES];
};

struct code_format {
	bool can_start_anywhere;
	/* Reads the record at @offset, which is 0 or the next_offset of another. */
	void (*read)(struct code_file *file, uint64_t offset, struct code_record *record);
	/* For the load at @offset, returns the line of the instruction @code_offset bytes into it,
	 * or 0, and appends its file to @source. May be NULL. */
	uint32_t (*find_line)(struct code_file *file, uint64_t offset, uint64_t code_offset,
			      struct buffer *source);
};

extern const struct code_format perf_map_format, jitdump_format;
