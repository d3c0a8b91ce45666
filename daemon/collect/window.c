#include "collect/window.h"

struct window *window_new(uint64_t from_ns, uint64_t start_ns, size_t limit_bytes)
{
	struct window window = { .from_ns = from_ns,
				 .start_ns = start_ns,
				 .entries = MAP_OF(struct sample_key, struct window_entry),
				 .limit_bytes = limit_bytes };

	return xmemdup(&window, sizeof(window));
}

void window_free(struct window *window)
{
	if (!window)
		return;
	map_foreach(struct window_entry, entry, &window->entries) {
		known_stack_drop(entry->stack);
		image_drop(entry->image);
	}
	map_clear(&window->entries);
	free(window);
}

void window_add(struct window *window, const struct sample_key *key, struct known_stack *stack,
		struct image *image, const struct weights *weights)
{
	struct sample_key full_key = *key;
	bool is_new;

	full_key.stack = stack ? stack->hash : STACK_LOST;
	if (map_size_bytes(&window->entries) > window->limit_bytes &&
	    !map_get(&window->entries, &full_key)) {
		full_key = (struct sample_key){ .cpu = NO_CPU };
		stack = NULL;
		image = NULL;
	}

	struct window_entry *entry = map_put(&window->entries, &full_key, &is_new);

	if (is_new)
		entry->stack = known_stack_hold(stack);
	if (!entry->image)
		entry->image = image_hold(image);
	weights_add(&entry->weights, weights);
}
