/* The threads that sweeps have found off the CPU. A wait is walked once, however many windows it
 * lasts. Its stack is kept until the thread's next such wait, for the repeats of
 * bpf/events/repeats.h. */
#pragma once

#include "collector/walk/userspace_walks.h"

struct sleepers {
	struct userspace_walks *walks;
	struct map by_tid;
};

void sleepers_init(struct sleepers *sleepers, struct userspace_walks *walks);
void sleepers_clear(struct sleepers *sleepers);

/* Credits the time in @record to @window, and if the sweep is that of its cut lists the thread. */
void sleepers_take(struct sleepers *sleepers, struct window *window, struct process *process,
		   const struct swept_record *record);
/* Credits @repeats to @window, under the latest swept wait of the thread of @key. */
void sleepers_credit_repeats(struct sleepers *sleepers, struct window *window,
			     struct process *process, const struct sample_key *key,
			     const struct weights *repeats);
/* The arguments after @wait_id are those of userspace_walk_supersede(). */
void sleepers_resume(struct sleepers *sleepers, uint32_t tid, uint64_t wait_id,
		     struct known_stack *stack, struct userspace_walk *successor);
/* Returns the stack that a sweep has taken of the wait that @note ends, if that is whole. */
struct known_stack *sleepers_find_whole_stack(const struct sleepers *sleepers,
					      const struct wait_note *note);
/* Forgets those that the sweep which began at @began_ns has not seen. */
void sleepers_forget_unswept(struct sleepers *sleepers, uint64_t began_ns);
