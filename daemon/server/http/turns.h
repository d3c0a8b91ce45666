/* The order in which queries get a lane's two threads. It takes no lock and reads no clock.
 *
 * Nobody knows what a query costs until it has run, and one that is paused would keep its memory.
 * So each gets a slice of time. If it overruns that while others wait, it is stopped, and starts
 * again later with a much longer one, which keeps the wasted part small.
 *
 * The main thread prefers such retries. The express thread gives first tries their slice while the
 * main one is busy, so a quick query waits for no slow one. Peers take turns; among one peer's
 * queries the shortest slice goes first, and then the newest, which a backlog thus cannot delay. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/clock.h"

#define TURN_FIRST_SLICE_NS (100 * NS_PER_MS)

/* PENDING -> QUEUED <-> RUNNING -> DONE. A refusal leads from the first two straight to DONE. */
enum turn_state {
	TURN_PENDING, /* for its windows or its capture */
	TURN_QUEUED,
	TURN_RUNNING,
	TURN_DONE,
};

struct turn {
	uint64_t peer_id;
	int lane;
	enum turn_state state;

	bool is_retry, is_express;
	uint64_t slice_ns, started_ns;
	/* When the lane last started a first try, and a retry, for this peer. */
	uint64_t peer_served_ns[2];
};

typedef ARRAY(struct turn *) turn_list; /* oldest first */

/* Takes a @turn that has only its peer and its lane. It stays the caller's. */
void turns_add(turn_list *turns, struct turn *turn);
/* Returns the queued turn that a free thread of @lane runs now, or NULL. */
struct turn *turns_start_next(turn_list *turns, int lane, bool is_express, uint64_t now_ns);
bool turns_must_yield(const turn_list *turns, const struct turn *running, uint64_t now_ns);
/* Queues a turn that has yielded. */
void turns_requeue(struct turn *turn, uint64_t now_ns);

/* Returns how many are not done. */
size_t turns_count_open(const turn_list *turns);
/* Returns the turn to refuse so that one more of @peer_id fits, or NULL if that one is to be
 * refused. It is that of a peer that has more, or else one that has proved slow. */
struct turn *turns_choose_displaced(const turn_list *turns, uint64_t peer_id);
