/* A module is the contents of a file under one path, however many processes and containers map it.
 * Frames refer to it by ID, and it has the one copy of its unwind table. */
#pragma once

#include "base/backoff.h"
#include "base/map.h"
#include "object/objects.h"
#include "process/pool.h"

struct file;

enum table_state {
	TABLE_ABSENT,
	TABLE_LOADING,
	TABLE_LOADED
};

struct module_key {
	uint64_t fingerprint[2];
	uint64_t path_hash;
};

typedef ARRAY(uint64_t) offset_list;

/* The namer's state for one module. */
struct module_naming {
	offset_list unnamed;
	bool is_asking;       /* for symbols */
	bool is_closing;      /* its last file is waiting only for those */
	unsigned owed_rounds; /* to the window that is being closed */
	unsigned line_jobs;
	uint64_t lines_since_ns; /* since when there have been some */
	bool is_lines_awaited;

	bool has_provisional, has_failed;
	struct backoff retry;
	/* Until it has DWARF, one offset is asked about now and then. */
	bool has_dwarf;
	uint64_t recheck_offset;
	struct backoff recheck;
};

struct module {
	struct module_key key;
	uint32_t id;
	unsigned holds;
	uint64_t used_ns;
	char *path, *build_id;
	bool has_contents;           /* else it stands in for a file that cannot be read */
	struct python_build *python; /* or NULL */

	enum table_state table_state;
	struct backoff table_retry;
	struct unwind_table table;
	uint32_t table_at; /* in the pool; 0 while only the host has it */

	/* The files from which it can be read. */
	ARRAY(struct file *) open_files;

	struct module_naming naming;
};

struct modules {
	struct pool *pool;
	struct map by_id, by_key;
	uint32_t last_id;
	size_t host_only_words; /* of the tables that are waiting for room in the pool */
};

void modules_init(struct modules *modules, struct pool *pool);
void modules_clear(struct modules *modules);

/* Returns a held module. Without @info it stands for a file that cannot be read, and has neither
 * table nor names. */
struct module *modules_get(struct modules *modules, const char *path,
			   const struct object_info *info);
/* Returns the module of a user frame, or NULL. */
struct module *modules_find(const struct modules *modules, uint64_t frame);
struct module *module_hold(struct module *module);
/* Takes NULL. A module stays for a while after that, for the next process that needs it. */
void module_drop(struct module *module);

/* Gives @module its table, and takes the words. Returns -ENOSPC if they had to be thrown away. */
int modules_set_table(struct modules *modules, struct module *module, struct unwind_table table);

/* Evicts tables and modules that are out of use. If it returns true, a table has left the pool, and
 * every published list of mappings must be rebuilt before pool_reclaim(). */
bool modules_evict(struct modules *modules, uint64_t now_ns);
/* Moves tables into the pool that had no room. */
void modules_place_tables(struct modules *modules);
