#include "collect/resolve.h"

#include <inttypes.h>

#include "collect/kernel_frames.h"

#define KERNEL_NAME "[kernel]"

/* One window's worth of work, with what has been interned so far. */
struct resolution {
	struct resolver *resolver;
	struct profile *profile;
	uint64_t now_ns;
	struct map user_frames, kernel_frames, stacks;
};

static uint32_t intern_text(struct resolution *work, const char *text)
{
	return text ? profile_intern_string(work->profile, text) : 0;
}

static struct profile_line intern_line(struct resolution *work, const struct object_line *line)
{
	struct profile_function function = { intern_text(work, line->name),
					     intern_text(work, line->system_name),
					     intern_text(work, line->file), line->start_line };

	return (struct profile_line){ profile_intern_function(work->profile, &function),
				      line->line };
}

static uint32_t intern_module(struct resolution *work, const char *path, const char *build_id)
{
	struct profile_module module = { intern_text(work, path), intern_text(work, build_id) };

	return profile_intern_module(work->profile, &module);
}

static uint32_t intern_kernel_frame(struct resolution *work, uint64_t address)
{
	struct kernel_symbol symbol;
	bool is_named = kallsyms_find(work->resolver->kallsyms, address, &symbol);

	if (!is_named)
		symbol = (struct kernel_symbol){ KERNEL_NAME, "", 0 };

	struct profile_location location = { .address = symbol.offset,
					     .module = intern_module(work, KERNEL_NAME, ""),
					     .kind = FRAME_KERNEL,
					     .unnamed = is_named ? FRAME_NAMED : FRAME_NOT_READ };
	struct profile_line line = intern_line(
		work, &(struct object_line){ symbol.name, symbol.name, symbol.module, 0, 0 });

	return profile_intern_location(work->profile, &location, &line, 1);
}

static uint32_t intern_user_frame(struct resolution *work, uint64_t frame)
{
	const struct frame_name *name = namer_find(work->resolver->namer, frame);

	if (!name)
		return profile_intern_gap(work->profile, PROFILE_ANONYMOUS);

	const struct object_place *place = &name->place;
	struct module *module = name->module;
	struct profile_location location = {
		.address = place->address,
		.module = intern_module(work, module->path, module->build_id),
		.kind = FRAME_NATIVE,
		.unnamed = place->line_count   ? FRAME_NAMED
			   : name->is_answered ? FRAME_NO_SYMBOL
					       : FRAME_NOT_READ,
	};
	size_t count = place->line_count ?: 1;
	auto_free struct profile_line *lines = xcalloc(count, sizeof(*lines));

	module->used_ns = work->now_ns;
	for (size_t i = 0; i < place->line_count; i++)
		lines[i] = intern_line(work, &place->lines[i]);
	if (location.unnamed) {
		auto_free char *text =
			xasprintf("%s+0x%" PRIx64, basename(module->path), place->function_start);

		lines[0] = intern_line(work, &(struct object_line){ text, text, "", 0, 0 });
	}
	return profile_intern_location(work->profile, &location, lines, count);
}

static uint32_t intern_once(struct resolution *work, struct map *seen, uint64_t frame,
			    uint32_t (*intern)(struct resolution *, uint64_t))
{
	uint32_t *location = map_put(seen, &frame, NULL);

	if (!*location)
		*location = intern(work, frame);
	return *location;
}

static uint32_t intern_stack(struct resolution *work, const struct known_stack *stack,
			     const struct image *image, bool is_wait)
{
	uint32_t locations[MAX_FRAMES + 1];
	uint64_t addresses[MAX_KERNEL_FRAMES];
	size_t count = 0;

	if (!stack) {
		locations[0] = profile_intern_gap(work->profile, PROFILE_LOST);
		return profile_intern_stack(work->profile, locations, 1);
	}

	const struct stack_shape *shape = &stack->shape;
	size_t own = kernel_frames_select(work->resolver->kallsyms, stack->frames,
					  shape->kernel_count, is_wait, addresses);

	for (size_t i = 0; i < own; i++)
		locations[count++] =
			intern_once(work, &work->kernel_frames, addresses[i], intern_kernel_frame);
	for (size_t i = shape->kernel_count; i < stack_frame_count(shape); i++)
		locations[count++] = frame_is_runtime(stack->frames[i])
					     ? runtimes_intern(work->resolver->runtimes, image,
							       stack->frames[i], work->profile)
					     : intern_once(work, &work->user_frames,
							   stack->frames[i], intern_user_frame);
	if (!count || (shape->end != WALK_ROOT && shape->end != WALK_KERNEL_ONLY))
		locations[count++] = profile_intern_gap(work->profile, PROFILE_TRUNCATED);
	return profile_intern_stack(work->profile, locations, count);
}

static struct label_set intern_labels(struct resolution *work, const struct sample_key *key,
				      const struct image *image)
{
	/* Weight that found no room at all has no thread. */
	if (!key->image.pid)
		return (struct label_set){ 0 };

	const struct owner *owner =
		cgroups_use(work->resolver->cgroups, key->cgroup_id, work->now_ns);

	return (struct label_set){ .values = {
		[LABEL_PID] = key->image.pid + 1,
		[LABEL_TID] = key->tid ? key->tid + 1 : 0,
		[LABEL_CPU] = key->cpu + 1,
		[LABEL_COMM] = intern_text(work, key->comm),
		[LABEL_THREAD] = intern_text(work, key->thread),
		[LABEL_EXE] = intern_text(work, image ? image->exe : NULL),
		[LABEL_BUILD_ID] = intern_text(work, image ? image->build_id : NULL),
		[LABEL_SERVICE_NAME] =
			intern_text(work, owner->container_name ?: owner->unit ?: key->comm),
		[LABEL_UNIT] = intern_text(work, owner->unit),
		[LABEL_CONTAINER_ID] = intern_text(work, owner->container_id),
		[LABEL_CONTAINER_NAME] = intern_text(work, owner->container_name),
		[LABEL_K8S_POD] = intern_text(work, owner->k8s_pod),
		[LABEL_K8S_NAMESPACE] = intern_text(work, owner->k8s_namespace),
	} };
}

static void add_entry(struct resolution *work, const struct sample_key *key,
		      const struct window_entry *entry)
{
	static const char *const state_names[STATE_COUNT] = {
		[STATE_RUNNING] = LABEL_STATE_RUNNING,
		[STATE_RUNNABLE] = LABEL_STATE_RUNNABLE,
		[STATE_BLOCKED] = LABEL_STATE_BLOCKED,
	};
	const bool is_wait = !entry->weights.ns[STATE_RUNNING];
	const uint64_t stack_key[] = { key->stack, is_wait,
				       known_stack_owner(entry->stack, entry->image) };
	uint32_t *stack = map_put(&work->stacks, stack_key, NULL);
	struct label_set labels = intern_labels(work, key, entry->image);

	if (!*stack)
		*stack = intern_stack(work, entry->stack, entry->image, is_wait);
	for (int state = 0; state < STATE_COUNT; state++) {
		uint64_t count = (entry->weights.count[state] + COUNT_ONE / 2) / COUNT_ONE;

		if (!count && !entry->weights.ns[state])
			continue;
		labels.values[LABEL_STATE] = intern_text(work, state_names[state]);
		profile_add(work->profile, *stack, &labels, (int64_t)count,
			    (int64_t)entry->weights.ns[state]);
	}
}

/* Modules and BPF programs may have been loaded since the kernel's names were read. */
static void refresh_kernel_names(struct kallsyms *kallsyms, const struct window *window)
{
	struct map seen = MAP_OF(uint64_t, char);
	ARRAY(uint64_t) addresses = { 0 };

	map_foreach(struct window_entry, entry, &window->entries) {
		for (size_t i = 0; entry->stack && i < entry->stack->shape.kernel_count; i++) {
			bool is_new;

			map_put(&seen, &entry->stack->frames[i], &is_new);
			if (is_new)
				array_push(&addresses, entry->stack->frames[i]);
		}
	}
	kallsyms_refresh(kallsyms, addresses.items, addresses.count);
	array_free(&addresses);
	map_clear(&seen);
}

void resolve_want_names(struct resolver *resolver, const struct window *window)
{
	map_foreach(struct window_entry, entry, &window->entries)
		known_stack_want_names(entry->stack, entry->image, resolver->runtimes);
	runtimes_flush(resolver->runtimes, window->end_ns);
	refresh_kernel_names(resolver->kallsyms, window);
}

struct profile *resolve_window(struct resolver *resolver, const struct window *window)
{
	struct resolution work = { .resolver = resolver,
				   .profile = profile_new(),
				   .now_ns = clock_now_ns(),
				   .user_frames = MAP_OF(uint64_t, uint32_t),
				   .kernel_frames = MAP_OF(uint64_t, uint32_t),
				   .stacks = MAP_OF(uint64_t[3], uint32_t) };

	*profile_range(work.profile) = (struct profile_range){
		.start_unix_ns = clock_to_unix_ns(window->start_ns),
		.duration_ns = window->end_ns - window->start_ns,
		.period_ns = resolver->period_ns,
		.sampled_below_ns = window->sampled_below_ns,
		.shed_labels = window->shed_labels,
	};
	map_foreach(struct window_entry, entry, &window->entries)
		add_entry(&work, map_key(&window->entries, entry), entry);
	map_clear(&work.user_frames);
	map_clear(&work.kernel_frames);
	map_clear(&work.stacks);
	return work.profile;
}
