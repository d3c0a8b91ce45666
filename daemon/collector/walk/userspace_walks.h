/* Walks that user space finishes: those that the kernel began and sent with a copy of the stack,
 * and those of sleeping threads, whose stack is read as needed. A walk waits for mappings, files
 * and tables, and weights wait for the walk. */
#pragma once

#include "collector/process/loader.h"
#include "collector/runtimes/runtime.h"
#include "collector/window/window.h"

struct userspace_walk;

typedef ARRAY(struct userspace_walk *) userspace_walk_list;

struct userspace_walks {
	struct loader *loader;
	struct runtimes *runtimes;
	struct stacks *stacks;
	userspace_walk_list pending;
	/* Sleepers that wait for room to read their stacks. Thousands can, so a turn skips them. */
	userspace_walk_list in_line;
	struct read_job *next_reads; /* gathered during userspace_walks_advance() */
	size_t copied_bytes, limit_bytes;
	/* Set by the owner. While it stays the same, no notice of a resumed sleeper is lost. */
	uint64_t dropped_records;
	uint64_t ends[WALK_END_COUNT];
};

/* Call once the jobs have ended and every walk has been dropped. */
void userspace_walks_clear(struct userspace_walks *walks);

/* Both return a held walk. */
struct userspace_walk *userspace_walk_from_snapshot(struct userspace_walks *walks,
						    struct process *process,
						    const struct snapshot_record *record);
struct userspace_walk *userspace_walk_from_sleeper(struct userspace_walks *walks,
						   struct process *process,
						   const struct swept_record *record);
/* These two take NULL. An unfinished walk goes on when dropped, unless it is a sleeper's. */
struct userspace_walk *userspace_walk_hold(struct userspace_walk *walk);
void userspace_walk_drop(struct userspace_walk *walk);

/* Adds @weights to @window under the walk's stack, now or as soon as that is known. */
void userspace_walk_credit(struct userspace_walk *walk, struct window *window,
			   const struct sample_key *key, const struct weights *weights);

/* Stores the walk's stack, held, in @slot: now if it returns true, else before @window closes. */
bool userspace_walk_fill_slot(struct userspace_walk *walk, struct window *window,
			      struct known_stack **slot);

/* Returns the stack of a walk that has finished at a root, or NULL. */
struct known_stack *userspace_walk_whole_stack(const struct userspace_walk *walk);

/* A sweep has found that the sleeper has still not run: a walk that failed may try again. */
void userspace_walk_confirm(struct userspace_walk *walk);
/* The sleeper has run. What was read of its stack may be wrong, but its resume hook has taken the
 * same stack: @stack, or else that of @successor. */
void userspace_walk_supersede(struct userspace_walk *walk, struct known_stack *stack,
			      struct userspace_walk *successor);

/* Takes every walk as far as it can go now. */
void userspace_walks_advance(struct userspace_walks *walks);
/* Gives @window the weights that it is owed, under as much of their stacks as is known. */
void userspace_walks_settle(struct userspace_walks *walks, struct window *window);
