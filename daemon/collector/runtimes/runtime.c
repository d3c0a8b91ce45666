#include "collector/runtimes/runtime.h"

#include "abi/stack.h"
#include "collector/runtimes/python/python.h"

struct process_key {
	struct image_key image;
	uint64_t kind;
};

void runtimes_init(struct runtimes *runtimes, struct loader *loader, struct spawner *spawner,
		   struct jobs *jobs, size_t limit_bytes)
{
	*runtimes = (struct runtimes){ .loader = loader,
				       .spawner = spawner,
				       .jobs = jobs,
				       .processes = MAP_OF(struct process_key, void *),
				       .limit_bytes = limit_bytes };
}

static void detach(struct runtime_process *process)
{
	struct process_key key = { process->image->key, process->runtime->kind };

	process->runtime->detach(process);
	map_remove(&process->runtimes->processes, &key);
	image_drop(process->image);
	free(process);
}

void runtimes_clear(struct runtimes *runtimes)
{
	map_foreach(struct runtime_process *, process, &runtimes->processes)
		detach(*process);
	map_clear(&runtimes->processes);
}

/* Returns NULL if @image, which may be NULL, has no runtime of that @kind. */
static struct runtime_process *find_process(const struct runtimes *runtimes,
					    const struct image *image, enum frame_kind kind)
{
	return image ? map_get_pointer(&runtimes->processes,
				       &(struct process_key){ image->key, kind })
		     : NULL;
}

static const struct mapping *detect(const struct runtime *runtime, const struct space *space)
{
	array_foreach(mapping, &space->mappings)
		if (runtime->detect(mapping))
			return mapping;
	return NULL;
}

/* Returns whether the image has @runtime, or one that it must give way to. */
static bool try_runtime(struct runtimes *runtimes, struct image *image,
			const struct runtime *runtime)
{
	struct runtime_process *process = find_process(runtimes, image, runtime->kind);

	if (process && process->runtime == runtime) {
		if (runtime->notice)
			runtime->notice(process);
		return true;
	}

	const struct mapping *mapping = detect(runtime, image->space);

	if (!mapping)
		return false;
	if (process && process->runtime->is_working(process)) {
		image->is_examined = false;
		return true;
	}
	if (process)
		detach(process);
	process = xcalloc(1, runtime->process_bytes);
	*process = (struct runtime_process){ runtime, runtimes, image_hold(image) };
	map_put_pointer(&runtimes->processes, &(struct process_key){ image->key, runtime->kind },
			process);
	runtime->attach(process, mapping);
	return true;
}

void runtimes_examine(struct runtimes *runtimes, struct image *image)
{
	unsigned found_kinds = 0;

	if (image->is_examined || !image->space || !image->is_complete)
		return;
	image->is_examined = true;
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		if ((*runtime)->detect && !(found_kinds >> (*runtime)->kind & 1) &&
		    try_runtime(runtimes, image, *runtime))
			found_kinds |= 1U << (*runtime)->kind;
}

bool runtimes_tidy(struct runtimes *runtimes, uint64_t now_ns)
{
	bool has_polled = false;

	map_foreach(struct runtime_process *, process, &runtimes->processes) {
		if (!(*process)->runtime->tidy)
			continue;
		(*process)->runtime->tidy(*process, now_ns);
		has_polled = true;
	}
	return has_polled;
}

void runtimes_forget(struct runtimes *runtimes, uint64_t before_ns)
{
	map_foreach(struct runtime_process *, entry, &runtimes->processes) {
		struct runtime_process *process = *entry;
		const struct image *image = process->image;
		unsigned own_holds = !!find_process(runtimes, image, FRAME_INTERPRETED) +
				     !!find_process(runtimes, image, FRAME_GENERATED);

		if (image->ended_ns && image->holds == own_holds &&
		    MAX(image->ended_ns, image->seen_ns) < before_ns &&
		    !process->runtime->is_working(process))
			detach(process);
	}
	map_shrink(&runtimes->processes);
}

static enum frame_kind kind_of(uint64_t frame)
{
	return frame & FRAME_INTERPRETED_BIT ? FRAME_INTERPRETED : FRAME_GENERATED;
}

void runtimes_want(struct runtimes *runtimes, struct image *image, const __u64 *frames,
		   size_t count, bool is_occupied)
{
	for (size_t i = 0; image && i < count; i++) {
		if (!frame_is_runtime(frames[i]))
			continue;
		runtimes_examine(runtimes, image);

		struct runtime_process *process = find_process(runtimes, image, kind_of(frames[i]));

		if (process)
			process->runtime->want(process, frames[i], is_occupied);
	}
}

void runtimes_flush(struct runtimes *runtimes, uint64_t until_ns)
{
	runtimes->flushed_until_ns = until_ns;
	map_foreach(struct runtime_process *, process, &runtimes->processes)
		(*process)->runtime->flush(*process);
}

bool runtimes_are_busy(const struct runtimes *runtimes)
{
	map_foreach(struct runtime_process *, process, &runtimes->processes)
		if ((*process)->runtime->is_busy(*process))
			return true;
	return false;
}

/* Returns the interpreter that @frame belongs to, or NULL. */
static const struct runtime *interpreter_of(uint64_t frame)
{
	return frame & FRAME_INTERPRETED_BIT ? &python_runtime : NULL;
}

void runtimes_arrange(const struct runtimes *runtimes, const struct image *image,
		      struct stack *stack)
{
	struct runtime_process *process = find_process(runtimes, image, FRAME_GENERATED);
	const struct runtime *runtime =
		stack->shape.user_count ? interpreter_of(stack->frames[stack->shape.kernel_count])
					: NULL;

	if (runtime)
		runtime->arrange(runtimes, stack);
	if (process)
		process->runtime->trim(process, stack);
}

uint32_t runtimes_intern(struct runtimes *runtimes, const struct image *image, uint64_t frame,
			 struct profile *profile)
{
	struct runtime_process *process = find_process(runtimes, image, kind_of(frame));
	const struct runtime *runtime = process ? process->runtime : interpreter_of(frame);

	if (!runtime)
		return profile_intern_gap(profile, PROFILE_ANONYMOUS);

	const struct object_line unnamed = { runtime->unnamed, runtime->unnamed, "", 0, 0 };
	const struct object_line *line =
		(process ? runtime->name(process, frame) : runtime->name_anywhere(runtimes, frame))
			?: &unnamed;
	struct profile_module module = { profile_intern_string(profile, runtime->module), 0 };
	struct profile_function function = { profile_intern_string(profile, line->name),
					     profile_intern_string(profile, line->system_name),
					     profile_intern_string(profile, line->file),
					     line->start_line };
	/* An address means nothing outside its process, and would only keep equal frames apart. */
	struct profile_location location = {
		.module = profile_intern_module(profile, &module),
		.kind = runtime->kind,
		.unnamed = line == &unnamed ? FRAME_NO_SYMBOL : FRAME_NAMED,
	};

	return profile_intern_location(
		profile, &location,
		&(struct profile_line){ profile_intern_function(profile, &function), line->line },
		1);
}
