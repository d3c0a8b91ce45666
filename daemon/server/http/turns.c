#include "server/http/turns.h"

enum {
	SLICE_GROWTH = 8
};

static bool is_same_flow(const struct turn *one, const struct turn *other)
{
	return one->peer_id == other->peer_id && one->lane == other->lane;
}

void turns_add(turn_list *turns, struct turn *turn)
{
	turn->slice_ns = TURN_FIRST_SLICE_NS;
	array_foreach(other, turns)
		if (is_same_flow(turn, *other))
			memcpy(turn->peer_served_ns, (*other)->peer_served_ns,
			       sizeof(turn->peer_served_ns));
	array_push(turns, turn);
}

static bool goes_before(const struct turn *newer, const struct turn *older)
{
	bool is_retry = newer->is_retry;

	if (is_retry != older->is_retry)
		return is_retry;
	if (newer->peer_served_ns[is_retry] != older->peer_served_ns[is_retry])
		return newer->peer_served_ns[is_retry] < older->peer_served_ns[is_retry];
	return newer->slice_ns <= older->slice_ns;
}

struct turn *turns_start_next(turn_list *turns, int lane, bool is_express, uint64_t now_ns)
{
	struct turn *next = NULL;
	bool is_lane_busy = false;

	array_foreach(item, turns) {
		struct turn *turn = *item;

		if (turn->lane != lane)
			continue;
		is_lane_busy |= turn->state == TURN_RUNNING;
		if (turn->state != TURN_QUEUED || (is_express && turn->is_retry))
			continue;
		if (!next || goes_before(turn, next))
			next = turn;
	}
	if (!next || (is_express && !is_lane_busy))
		return NULL;
	next->state = TURN_RUNNING;
	next->is_express = is_express;
	next->started_ns = now_ns;
	array_foreach(other, turns)
		if (is_same_flow(next, *other))
			(*other)->peer_served_ns[next->is_retry] = now_ns;
	return next;
}

bool turns_must_yield(const turn_list *turns, const struct turn *running, uint64_t now_ns)
{
	uint64_t used_ns = now_ns - running->started_ns;

	if (used_ns < running->slice_ns)
		return false;
	/* Even if nobody waits, since there is memory for only one large query in each lane. */
	if (running->is_express)
		return true;
	array_foreach(item, turns) {
		const struct turn *turn = *item;

		if (turn->lane == running->lane && turn->state == TURN_QUEUED && turn->is_retry &&
		    turn->slice_ns <= used_ns)
			return true;
	}
	return false;
}

void turns_requeue(struct turn *turn, uint64_t now_ns)
{
	while (turn->slice_ns < 2 * (now_ns - turn->started_ns))
		turn->slice_ns *= SLICE_GROWTH;
	turn->is_retry = true;
	turn->state = TURN_QUEUED;
}

size_t turns_count_open(const turn_list *turns)
{
	size_t count = 0;

	array_foreach(turn, turns)
		count += (*turn)->state != TURN_DONE;
	return count;
}

static size_t count_of_peer(const turn_list *turns, uint64_t peer_id)
{
	size_t count = 0;

	array_foreach(turn, turns)
		count += (*turn)->state != TURN_DONE && (*turn)->peer_id == peer_id;
	return count;
}

struct turn *turns_choose_displaced(const turn_list *turns, uint64_t peer_id)
{
	size_t own_count = count_of_peer(turns, peer_id), chosen_count = 0;
	struct turn *chosen = NULL;

	array_foreach(item, turns) {
		struct turn *turn = *item;
		size_t count = count_of_peer(turns, turn->peer_id);
		bool has_more = count > own_count + 1;
		bool is_slow = turn->is_retry && count >= own_count;

		if (turn->state == TURN_RUNNING || turn->state == TURN_DONE ||
		    !(has_more || is_slow))
			continue;
		if (!chosen || count > chosen_count ||
		    (count == chosen_count && turn->slice_ns >= chosen->slice_ns)) {
			chosen = turn;
			chosen_count = count;
		}
	}
	return chosen;
}
