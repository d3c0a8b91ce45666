/* Walks that the host finishes: those that the kernel began and sent with a copy of the stack, and
 * those of sleeping threads, whose stack is read as needed. A walk waits for mappings, files and
 * tables, and weights wait for the walk. */
#pragma once

#include "collector/process/loader.h"
#include "collector/runtimes/runtime.h"
#include "collector/window/window.h"

struct host_walk;

typedef ARRAY(struct host_walk *) host_walk_list;

struct host_walks {
	struct loader *loader;
	struct runtimes *runtimes;
	struct stacks *stacks;
	host_walk_list pending;
	/* Sleepers that wait for room to read their stacks. Thousands can, so a turn skips them. */
	host_walk_list in_line;
	struct read_job *next_reads; /* gathered during host_walks_advance() */
	size_t copied_bytes, limit_bytes;
	/* Set by the owner. While it stays the same, no notice of a resumed sleeper is lost. */
	uint64_t dropped_records;
	uint64_t ends[WALK_END_COUNT];
};

/* Call once the jobs have ended and every walk has been dropped. */
void host_walks_clear(struct host_walks *walks);

/* Both return a held walk. */
struct host_walk *host_walk_from_snapshot(struct host_walks *walks, struct image *image,
					  const struct snapshot_record *record);
struct host_walk *host_walk_from_sleeper(struct host_walks *walks, struct image *image,
					 const struct swept_record *record);
/* These two take NULL. An unfinished walk goes on when dropped, unless it is a sleeper's. */
struct host_walk *host_walk_hold(struct host_walk *walk);
void host_walk_drop(struct host_walk *walk);

/* Adds @weights to @window under the walk's stack, now or as soon as that is known. */
void host_walk_credit(struct host_walk *walk, struct window *window, const struct sample_key *key,
		      const struct weights *weights);

/* Stores the walk's stack, held, in @slot: now if it returns true, else before @window closes. */
bool host_walk_lend(struct host_walk *walk, struct window *window, struct known_stack **slot);

/* Returns the stack of a walk that has finished at a root, or NULL. */
struct known_stack *host_walk_whole_stack(const struct host_walk *walk);

/* A sweep has found that the sleeper has still not run: a walk that failed may try again. */
void host_walk_confirm(struct host_walk *walk);
/* The sleeper has run. What was read of its stack may be wrong, but its resume hook has taken the
 * same stack: @stack, or else that of @successor. */
void host_walk_supersede(struct host_walk *walk, struct known_stack *stack,
			 struct host_walk *successor);

/* Takes every walk as far as it can go now. */
void host_walks_advance(struct host_walks *walks);
/* Gives @window the weights that it is owed, under as much of their stacks as is known. */
void host_walks_settle(struct host_walks *walks, struct window *window);
