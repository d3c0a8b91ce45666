/* What a window knows of single waits: their lengths, their wakers, the stalls among them, and what
 * each thread was doing at its cut. */
#pragma once

#include "collector/window/thread_sample.h"

struct ended_wait {
	struct thread_sample sleeper, waker;
	bool has_waker;
	struct wait_note note;
	uint64_t counts[STATE_COUNT]; /* the waits that it stands for, as in struct weights */
};

/* The sum of the waits that are alike in all else here. */
struct wait_detail {
	enum sample_kind kind;
	enum thread_state state;
	uint16_t length_class;
	bool has_waker;
	struct thread_sample sleeper, waker;
	uint64_t count, weight_ns, longest_ns;
};

struct swept_thread {
	struct thread_sample sample;
	bool has_stack;
	enum thread_state state;
	uint64_t blocked_ns, runnable_ns;
};

struct single_waits {
	size_t detail_capacity;
	ARRAY(struct ended_wait *) unsettled; /* a walk in user space still owes them a stack */
	struct map details;                   /* of pointers */
	struct shares shares;                 /* in details */
	unsigned unlabelled_kinds;            /* as in struct profile_range */
	ARRAY(struct ended_wait *) stalls;
	uint64_t shed_stalls;
	ARRAY(struct swept_thread *) threads;
};

void single_waits_init(struct single_waits *waits, size_t limit_bytes);
void single_waits_clear(struct single_waits *waits);

/* Takes @wait, which is from malloc(). Unless @is_settled, its stacks are filled in later. */
void single_waits_add(struct single_waits *waits, struct ended_wait *wait, bool is_settled);
/* Adds blocked time whose notes found the ring full. */
void single_waits_add_unlabelled(struct single_waits *waits, uint64_t waker_ns);
/* Call once no walk owes the window a stack. */
void single_waits_settle(struct single_waits *waits);
bool single_waits_are_filling(const struct single_waits *waits);
/* Calls @visit for everything that needs names. */
void single_waits_visit(const struct single_waits *waits,
			void (*visit)(void *context, const struct thread_sample *sample),
			void *context);
