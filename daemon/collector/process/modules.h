/* A module is the contents of a file under one path, however many processes and containers map it.
 * Frames refer to it by ID, and it has the unwind table. */
#pragma once

#include "base/backoff.h"
#include "base/map.h"
#include "collector/process/tables.h"
#include "collector/workers/objects.h"

struct file;

struct module_key {
	uint64_t fingerprint[2];
	uint64_t inode_hash; /* 0 if the fingerprint is of the whole file */
	uint64_t path_hash;
};

typedef ARRAY(uint64_t) offset_list;
typedef ARRAY(uint32_t) part_list;

/* The namer's state for one module. */
struct module_naming {
	offset_list unnamed;
	bool is_asking;       /* for symbols */
	bool is_closing;      /* its last file is waiting only for those */
	unsigned owed_rounds; /* to the window that is being closed */
	unsigned line_jobs;
	uint64_t lines_since_ns; /* since when there have been some */
	bool is_lines_awaited;

	bool has_provisional, has_failed, has_bad_dwarf;
	struct backoff retry;
	/* Until it has DWARF, one offset is asked about now and then. */
	bool has_dwarf;
	uint64_t recheck_offset;
	struct backoff recheck;
};

/* How files.c has a worker build the table, or the parts that it lacks. */
struct module_loading {
	bool is_busy;
	part_list wanted;
	uint64_t next_ns; /* not before this, so that building takes a bounded share of a CPU */
	struct backoff retry;
};

struct module {
	struct module_key key;
	uint32_t id;
	unsigned holds;
	uint64_t used_ns;
	char *path, *build_id;
	bool has_contents;             /* else it stands in for a file that cannot be read */
	struct runtime_build *runtime; /* of a runtime that dwell reads, or NULL */

	struct table table;
	struct module_loading loading;

	/* The files from which it can be read. */
	ARRAY(struct file *) open_files;

	struct module_naming naming;
};

struct modules {
	struct tables *tables;
	struct map by_id, by_key;
	uint32_t last_id;
};

void modules_init(struct modules *modules, struct tables *tables);
void modules_clear(struct modules *modules);

/* Returns a held module. Without @info it stands for a file that cannot be read, and has neither
 * rules nor names. @inode_hash tells apart the files whose fingerprints are only samples. */
struct module *modules_get(struct modules *modules, const char *path,
			   const struct object_info *info, uint64_t inode_hash);
/* Returns the module of a user frame, or NULL. */
struct module *modules_find(const struct modules *modules, uint64_t frame);
struct module *module_hold(struct module *module);
/* Takes NULL. A module stays for a while after that, for the next process that needs it. */
void module_drop(struct module *module);

/* Tells the tables that the kernel has walked these user frames @walk_count times. */
void modules_note_walks(const struct modules *modules, const __u64 *frames, size_t count,
			uint64_t walk_count);
/* Unloads the tables, and forgets the modules, that are out of use. Call tables_trim() next. */
void modules_evict(struct modules *modules, uint64_t now_ns);
