/* Joins the two notes of a wait: its waker's, and its own when it ends. */
#pragma once

#include "collector/walk/userspace_walks.h"

/* A note with what its key leads to. The stack is that of @walk, unless that is NULL. */
struct arrived_note {
	const struct note_record *record;
	struct process *process;
	struct known_stack *stack;
	struct userspace_walk *walk;
};

struct wakeups {
	struct map by_tid; /* the sleeper's */
};

void wakeups_init(struct wakeups *wakeups);
void wakeups_clear(struct wakeups *wakeups);

/* Keeps a waker's note, or adds an ended wait to @window. */
void wakeups_take_note(struct wakeups *wakeups, struct window *window,
		       const struct arrived_note *note);
/* Returns the waker of a thread that a sweep has found still waiting for a CPU, or NULL. */
const struct thread_sample *wakeups_confirm(struct wakeups *wakeups,
					    const struct swept_record *record);
/* Forgets the wakers of threads that have long stopped waiting, and whose own note must be lost. */
void wakeups_forget(struct wakeups *wakeups, uint64_t now_ns);
