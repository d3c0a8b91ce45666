/* What the collector asks a worker about a file, and what it learns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "object/build_id.h"
#include "object/runtime_build.h"

/* Which parts to keep of a table that would be too large. The others are UNWIND_PART_ABSENT. */
struct table_choice {
	size_t limit_bytes;
	const uint32_t *wanted; /* the numbers of the parts that come before any others */
	size_t wanted_count;
};

struct object_info {
	/* Tells contents apart, also a stripped file from its original. */
	uint64_t fingerprint[2];
	uint64_t is_sampled; /* not all of the file was read, so another can be made to match */
	char build_id[BUILD_ID_SIZE]; /* in hex, or empty */

	/* The rest is for later calls, and no part of the file's identity. */
	char debug_link[256]; /* the name of its separate debug file, or empty */
	uint32_t debug_link_crc;
	uint64_t inode_stamp; /* while this holds, the contents need not be hashed again */
	struct runtime_build runtime;
};

struct object_line {
	const char *name;        /* demangled */
	const char *system_name; /* as in the file */
	const char *file;        /* or "" */
	uint32_t line, start_line;
};

struct object_place {
	uint64_t address;                /* as addr2line takes it */
	uint64_t function_start;         /* for a place without lines; else as good as address */
	const struct object_line *lines; /* innermost first; none if no symbol covers the place */
	size_t line_count;
};

/* One allocation owner for a batch of places and all their strings. */
struct object_names {
	struct object_place *places;
	size_t count;
	/* Better names may be on their way: ask again later. */
	bool is_provisional;
	/* What the file and its debug files have for lines. */
	uint64_t dwarf_bytes;
	bool has_bad_dwarf;          /* it is corrupt, or too much for a worker's memory or time */
	struct buffer lines_request; /* for objects_add_lines(); empty if that has nothing to add */
	struct object_line *lines;
	char *strings;
};

void object_names_free(struct object_names *names);
DEFINE_CLEANUP(object_names)
