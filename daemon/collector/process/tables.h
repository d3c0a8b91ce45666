/* The unwind tables in the pool, where the walks of both the kernel and user space read them.
 *
 * A table is a directory of parts (include/unwind/unwind_table.h). Parts with the same words are
 * stored once, whichever files they come from, so no file has a say in another's rules. While the
 * pool has room it takes every part. When it is short, it takes those that a walk asks for and
 * evicts those that walks use least. The collector's thread owns all of this. */
#pragma once

#include "base/map.h"
#include "collector/process/pool.h"
#include "object/unwinder.h"

struct part;

/* All zeroes is a table that is not loaded. */
struct table {
	bool is_loaded;
	uint32_t first_part;
	ARRAY(struct part *) parts; /* NULL for one that is not in the pool */
	uint64_t *directory;        /* user space's copy */
	uint32_t at;                /* of the pool's copy; 0 while that has no room */

	/* The worker's reply stays for a while if the pool did not take all of it: a walk that
	 * lacks one part will soon lack others. */
	struct unwind_table reply;
	uint64_t replied_ns;
};

struct tables {
	struct pool *pool;
	struct map loaded; /* its keys and values are the tables' addresses */
	struct map parts;  /* by the hash of their words */
	size_t reply_bytes;
	bool is_starved;  /* something that a walk needs has found no room */
	bool needs_lists; /* see tables_trim() */
	uint64_t aged_ns;
};

void tables_init(struct tables *tables, struct pool *pool);
/* Call once every table has been unloaded. */
void tables_clear(struct tables *tables);

/* Loads @table, or adds the parts that it lacks. Takes the words of @reply, which can be any. The
 * table must not move until it is unloaded. */
void table_load(struct tables *tables, struct table *table, struct unwind_table reply);
void table_unload(struct tables *tables, struct table *table);

/* Finds the rule for a file @offset, and has the pool keep its part for the kernel's next walk.
 * Returns false if a worker has to build that part. */
bool table_find_rule(struct tables *tables, struct table *table, uint64_t offset,
		     struct unwind_rule *rule);
/* Tells of @walk_count walks in the kernel. That matters only if tables_are_short(). */
void table_note_use(const struct table *table, uint64_t offset, uint64_t walk_count);

/* Whether the pool is so full that parts may soon be evicted. */
bool tables_are_short(const struct tables *tables);
/* How large a worker's reply may be. */
size_t tables_reply_limit_bytes(const struct tables *tables);
/* Frees the replies that have had their time. */
void tables_tidy(struct tables *tables, uint64_t now_ns);

/* Whether tables_trim() should not wait for the end of the window. */
bool tables_need_trim(const struct tables *tables);
/* Evicts what is over the pool's limit, and moves what keeps the pool from shrinking. Call it after
 * pool_reclaim(). If it returns true, a directory has come, gone or moved, and every published list
 * of mappings must be rebuilt before the next pool_reclaim(). */
bool tables_trim(struct tables *tables, uint64_t now_ns);
