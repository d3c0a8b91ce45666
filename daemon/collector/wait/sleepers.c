#include "collector/wait/sleepers.h"

struct sleeper {
	uint64_t wait_id; /* 0 once the thread has run */
	uint64_t swept_ns;
	struct sample_key key;
	struct userspace_walk *walk;
};

void sleepers_init(struct sleepers *sleepers, struct userspace_walks *walks)
{
	*sleepers = (struct sleepers){ .walks = walks, .by_tid = MAP_OF(uint32_t, struct sleeper) };
}

static void remove_sleeper(struct sleepers *sleepers, struct sleeper *sleeper)
{
	userspace_walk_drop(sleeper->walk);
	map_remove(&sleepers->by_tid, map_key(&sleepers->by_tid, sleeper));
}

void sleepers_clear(struct sleepers *sleepers)
{
	sleepers_forget_unswept(sleepers, UINT64_MAX);
	map_clear(&sleepers->by_tid);
}

/* Completes the facts of @key. Returns the walk of the wait, or NULL if its stack is lost. */
static struct userspace_walk *credit(struct sleepers *sleepers, struct window *window,
				     struct process *process, const struct swept_record *record,
				     struct sample_key *key)
{
	struct weights weights = { .ns = { [STATE_RUNNABLE] = record->runnable_ns,
					   [STATE_BLOCKED] = record->blocked_ns } };
	struct sleeper *sleeper = map_put(&sleepers->by_tid, &key->tid, NULL);

	if (record->header.size_bytes > offsetof(struct swept_record, context)) {
		userspace_walk_drop(sleeper->walk);
		sleeper->walk = userspace_walk_from_sleeper(sleepers->walks, process, record);
		sleeper->wait_id = record->wait_id;
		sleeper->key = *key;
	}
	if (sleeper->wait_id != record->wait_id) {
		key->stack = LOSS_BEHIND;
		window_add(window, key, NULL, process, &weights);
		return NULL;
	}
	/* Each sweep tells anew whether the thread is frozen. */
	sleeper->key.facts.flags = (sleeper->key.facts.flags & ~WAIT_STOPPED) | key->facts.flags;
	key->facts = sleeper->key.facts;
	userspace_walk_confirm(sleeper->walk);
	userspace_walk_credit(sleeper->walk, window, key, &weights);
	return sleeper->walk;
}

void sleepers_credit_repeats(struct sleepers *sleepers, struct window *window,
			     struct process *process, const struct sample_key *key,
			     const struct weights *repeats)
{
	if (!repeats->ns[STATE_BLOCKED] && !repeats->ns[STATE_RUNNABLE])
		return;

	const struct sleeper *sleeper = map_get(&sleepers->by_tid, &key->tid);
	struct sample_key credited = sleeper && sleeper->walk ? sleeper->key : *key;

	credited.facts.flags &= ~WAIT_THROTTLED;
	if (sleeper && sleeper->walk) {
		userspace_walk_credit(sleeper->walk, window, &credited, repeats);
	} else {
		credited.stack = LOSS_BEHIND;
		window_add(window, &credited, NULL, process, repeats);
	}
}

void sleepers_take(struct sleepers *sleepers, struct window *window, struct process *process,
		   const struct swept_record *record)
{
	struct sample_key key = record->key;

	sleepers_credit_repeats(sleepers, window, process, &key, &record->repeats);

	struct userspace_walk *walk =
		record->wait_id ? credit(sleepers, window, process, record, &key) : NULL;
	struct sleeper *sleeper = map_get(&sleepers->by_tid, &key.tid);

	if (sleeper)
		sleeper->swept_ns = record->header.time_ns;
	if (!window->end_ns || record->header.time_ns < window->end_ns)
		return;

	struct swept_thread *thread = xcalloc(1, sizeof(*thread));

	*thread = (struct swept_thread){ .sample = { key, NULL, process_hold(process) },
					 .has_stack = record->wait_id,
					 .state = record->state,
					 .blocked_ns = record->blocked_age_ns,
					 .runnable_ns = record->runnable_age_ns };
	if (walk)
		userspace_walk_fill_slot(walk, window, &thread->sample.stack);
	array_push(&window->waits.threads, thread);
}

void sleepers_resume(struct sleepers *sleepers, uint32_t tid, uint64_t wait_id,
		     struct known_stack *stack, struct userspace_walk *successor)
{
	struct sleeper *sleeper = map_get(&sleepers->by_tid, &tid);

	if (!sleeper || sleeper->wait_id != wait_id)
		return;
	userspace_walk_supersede(sleeper->walk, stack, successor);
	sleeper->wait_id = 0;
	if (successor) {
		userspace_walk_drop(sleeper->walk);
		sleeper->walk = userspace_walk_hold(successor);
	}
}

struct known_stack *sleepers_find_whole_stack(const struct sleepers *sleepers,
					      const struct wait_note *note)
{
	if (!note->is_swept)
		return NULL;

	const struct sleeper *sleeper = map_get(&sleepers->by_tid, &note->tid);

	return sleeper && sleeper->wait_id == note->wait_id
		       ? userspace_walk_whole_stack(sleeper->walk)
		       : NULL;
}

void sleepers_forget_unswept(struct sleepers *sleepers, uint64_t began_ns)
{
	map_foreach(struct sleeper, sleeper, &sleepers->by_tid)
		if (sleeper->swept_ns < began_ns)
			remove_sleeper(sleepers, sleeper);
	map_shrink(&sleepers->by_tid);
}
