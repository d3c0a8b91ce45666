#include "collector/window/window.h"

#include <xxhash.h>

struct window *window_new(uint64_t from_ns, uint64_t start_ns, size_t limit_bytes)
{
	struct window window = { .from_ns = from_ns,
				 .start_ns = start_ns,
				 .indexes = MAP_OF(uint64_t, size_t),
				 .limit_bytes = limit_bytes };

	shares_init(&window.shares);
	single_waits_init(&window.waits, limit_bytes / 2);
	return xmemdup(&window, sizeof(window));
}

void window_free(struct window *window)
{
	if (!window)
		return;
	array_foreach(entry, &window->entries)
		thread_sample_clear(&entry->sample);
	array_free(&window->entries);
	map_clear(&window->indexes);
	shares_clear(&window->shares);
	single_waits_clear(&window->waits);
	array_foreach(tally, &window->tallies) {
		thread_sample_clear(&(*tally)->sample);
		free(*tally);
	}
	array_free(&window->tallies);
	free(window);
}

/* A map's slots can be three times its entries. */
static size_t capacity(const struct window *window)
{
	return window->limit_bytes /
	       (sizeof(struct window_entry) + 3 * (sizeof(uint64_t) + sizeof(size_t)));
}

bool window_is_filling(const struct window *window)
{
	return window->entries.count > capacity(window) / 2 ||
	       window->tallies.count * sizeof(struct window_tally) > window->limit_bytes / 8 ||
	       single_waits_are_filling(&window->waits);
}

static uint64_t hash_key(const struct sample_key *key)
{
	return XXH3_64bits(key, sizeof(*key));
}

static struct window_entry *put_entry(struct window *window, uint32_t pid,
				      const struct sample_key *key)
{
	bool is_new;
	size_t *index = map_put(&window->indexes, &(uint64_t){ hash_key(key) }, &is_new);

	if (is_new) {
		*index = window->entries.count;
		array_push(&window->entries, (struct window_entry){ .sample.key = *key });
		shares_add(&window->shares, pid, 1);
	}
	return &window->entries.items[*index];
}

static bool has_room(const struct window *window, const struct sample_key *key, size_t fill,
		     size_t percent)
{
	return fill < capacity(window) * percent / 100 ||
	       map_get(&window->indexes, &(uint64_t){ hash_key(key) });
}

void window_add(struct window *window, const struct sample_key *key, struct known_stack *stack,
		struct process *process, const struct weights *weights)
{
	struct thread_sample kept = { *key, stack, process };
	size_t fill = shares_fill(&window->shares, key->process.pid, window->entries.count);

	/* Each step has room of its own. */
	kept.key.stack = stack ? stack->hash : sample_key_loss(key);
	if (!has_room(window, &kept.key, fill, 80))
		window->shed_labels |= thread_sample_shed(&kept, SHED_TID);
	if (!has_room(window, &kept.key, fill, 87))
		window->shed_labels |= thread_sample_shed(&kept, SHED_PID);
	if (!has_room(window, &kept.key, fill, 95))
		thread_sample_shed(&kept, SHED_STACKS);
	if (!has_room(window, &kept.key, fill, 100)) {
		window_add_unlabelled(window, LOSS_NO_MEMORY, weights);
		return;
	}

	struct window_entry *entry = put_entry(window, key->process.pid, &kept.key);

	entry->sample.stack = entry->sample.stack ?: known_stack_hold(kept.stack);
	entry->sample.process = entry->sample.process ?: process_hold(process);
	weights_add(&entry->weights, weights);
}

void window_add_unlabelled(struct window *window, enum loss cause, const struct weights *weights)
{
	if (memcmp(weights, &(struct weights){ 0 }, sizeof(*weights)) == 0)
		return;
	weights_add(&put_entry(window, 0, &(struct sample_key){ .stack = cause })->weights,
		    weights);
	window->has_unlabelled_time = true;
}

struct window_tally *window_add_tally(struct window *window, const struct window_tally *tally)
{
	return array_push(&window->tallies, xmemdup(tally, sizeof(*tally)));
}
