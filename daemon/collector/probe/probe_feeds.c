#include "collector/probe/probe_feeds.h"

#include "collector/probe/probe_resolve.h"

enum {
	/* Calls that never return would hold their stacks for good. */
	MAX_HELD_STACKS = 16384
};

/* One of the two, or neither if the stack is lost. */
struct held_stack {
	struct userspace_walk *walk;
	struct known_stack *stack;
	int64_t open_calls;
	unsigned idle_drains;
};

struct draining {
	struct probe_feeds *feeds;
	struct probe_feed *feed;
	struct window *window;
};

void probe_feeds_add(struct probe_feeds *feeds, struct probe_feed *feed)
{
	feed->stacks = MAP_OF(uint64_t, struct held_stack);
	pthread_mutex_lock(&feeds->lock);
	array_push(&feeds->list, feed);
	pthread_mutex_unlock(&feeds->lock);
}

void probe_feeds_finish(struct probe_feeds *feeds, struct probe_feed *feed, bool wants_profile)
{
	pthread_mutex_lock(&feeds->lock);
	feed->is_ended = true;
	feed->is_abandoned = !wants_profile;
	while (!feed->is_finished)
		pthread_cond_wait(&feeds->finished, &feeds->lock);
	pthread_mutex_unlock(&feeds->lock);
}

static void let_go(struct probe_feed *feed, struct held_stack *held)
{
	userspace_walk_drop(held->walk);
	known_stack_drop(held->stack);
	map_remove(&feed->stacks, map_key(&feed->stacks, held));
}

static void remove_feed(struct probe_feeds *feeds, size_t index)
{
	struct probe_feed *feed = feeds->list.items[index];

	map_foreach(struct held_stack, held, &feed->stacks)
		let_go(feed, held);
	map_clear(&feed->stacks);
	feed->is_finished = true;
	array_remove(&feeds->list, index, 1);
	if (!feeds->list.count)
		array_free(&feeds->list);
	pthread_cond_broadcast(&feeds->finished);
}

void probe_feeds_take_walk(struct probe_feeds *feeds, const struct snapshot_record *record,
			   struct userspace_walk *walk)
{
	pthread_mutex_lock(&feeds->lock);
	array_foreach(feed, &feeds->list) {
		if ((*feed)->programs->control->id != record->note.wait_id)
			continue;

		struct held_stack *held = map_put(&(*feed)->stacks, &record->key.stack, NULL);

		held->idle_drains = 0;
		held->walk = held->walk ?: take_ptr(walk);
	}
	pthread_mutex_unlock(&feeds->lock);
	userspace_walk_drop(walk);
}

void probe_feeds_flip(struct probe_feeds *feeds, uint64_t cut_ns)
{
	pthread_mutex_lock(&feeds->lock);
	array_foreach(entry, &feeds->list) {
		struct probe_feed *feed = *entry;

		if (feed->last_flip_ns)
			continue;
		feed->drained_tallies = probe_programs_sum_cpus(feed->programs).new_tallies;
		feed->last_flip_ns = feed->is_ended ? cut_ns : 0;
		feed->is_flipped = true;
		probe_programs_flip(feed->programs);
	}
	pthread_mutex_unlock(&feeds->lock);
}

static void take_tally(void *context, const struct tally_key *key, const struct tally_entry *entry)
{
	const struct draining *draining = context;
	struct probe_feed *feed = draining->feed;
	struct held_stack *held = map_put(&feed->stacks, &key->stack, NULL);
	struct window_tally *tally = window_add_tally(
		draining->window,
		&(struct window_tally){
			.capture = feed->programs->control->id,
			.site = key->site,
			.sample = { entry->key, NULL,
				    process_hold(processes_find(draining->feeds->processes,
								&entry->key.process)) },
			.tally = entry->tally });

	tally->sample.key.cpu = key->cpu;
	tally->sample.key.stack = key->stack;
	if (!held->stack && !stack_is_provisional(key->stack))
		held->stack = known_stack_hold(stacks_find(draining->feeds->stacks, key->stack));
	if (held->walk)
		userspace_walk_fill_slot(held->walk, draining->window, &tally->sample.stack);
	else
		tally->sample.stack = known_stack_hold(held->stack);
	held->idle_drains = 0;
	if (feed->targets->sites.items[key->site].is_timed)
		held->open_calls += (int64_t)(entry->tally.count - entry->tally.returns);
}

/* As with other stacks, a walk is first withdrawn, and dropped only if the next drain brings no
 * tally of it. */
static void forget_stacks(const struct probe_feeds *feeds, struct probe_feed *feed)
{
	map_foreach(struct held_stack, held, &feed->stacks) {
		if (held->open_calls > 0 && feed->stacks.count <= MAX_HELD_STACKS)
			continue;
		if (held->walk && held->idle_drains)
			announced_withdraw(feeds->announced,
					   *(const uint64_t *)map_key(&feed->stacks, held));
		if (held->idle_drains++ > 1)
			let_go(feed, held);
	}
	map_shrink(&feed->stacks);
}

void probe_feeds_drain(struct probe_feeds *feeds, struct window *window)
{
	pthread_mutex_lock(&feeds->lock);
	array_foreach(feed, &feeds->list) {
		if (!(*feed)->is_flipped)
			continue;
		(*feed)->is_flipped = false;
		probe_programs_drain((*feed)->programs, take_tally,
				     &(struct draining){ feeds, *feed, window });
		forget_stacks(feeds, *feed);
	}
	pthread_mutex_unlock(&feeds->lock);
}

void probe_feeds_resolve(struct probe_feeds *feeds, struct resolver *resolver,
			 const struct window *window)
{
	pthread_mutex_lock(&feeds->lock);
	for (size_t i = feeds->list.count; i-- > 0;) {
		struct probe_feed *feed = feeds->list.items[i];

		probe_resolve(resolver, window, feed);
		if (feed->last_flip_ns && feed->last_flip_ns <= window->flipped_ns)
			remove_feed(feeds, i);
	}
	pthread_mutex_unlock(&feeds->lock);
}

unsigned probe_feeds_tidy(struct probe_feeds *feeds)
{
	unsigned needs = 0;

	pthread_mutex_lock(&feeds->lock);
	for (size_t i = feeds->list.count; i-- > 0;) {
		struct probe_feed *feed = feeds->list.items[i];
		uint64_t new_tallies = probe_programs_sum_cpus(feed->programs).new_tallies;

		needs |= PROBES_NEED_TIDY;
		if (feed->is_abandoned)
			remove_feed(feeds, i);
		else if (feed->is_ended && !feed->last_flip_ns)
			needs |= PROBES_NEED_CUT;
		else if (new_tallies - feed->drained_tallies > feed->programs->tally_capacity / 4)
			needs |= PROBES_NEED_DRAIN;
	}
	pthread_mutex_unlock(&feeds->lock);
	return needs;
}
