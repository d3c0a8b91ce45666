#include "collector/runtimes/runtime.h"

#include "abi/stack.h"
#include "base/log.h"

struct attachment_key {
	struct process_key process;
	uint64_t kind;
};

void runtimes_init(struct runtimes *runtimes)
{
	runtimes->processes = MAP_OF(struct attachment_key, void *);
	for (const struct runtime *const *row = runtime_table; *row; row++)
		if ((*row)->id != RUNTIME_NONE)
			runtimes->read[(*row)->id] =
				(struct read_runtime){ .runtime = *row,
						       .names = (*row)->new_names(runtimes) };
}

static void detach(struct runtime_process *attached)
{
	struct attachment_key key = { attached->process->key, attached->runtime->kind };

	attached->runtime->detach(attached);
	map_remove(&attached->runtimes->processes, &key);
	process_drop(attached->process);
	free(attached);
}

void runtimes_clear(struct runtimes *runtimes)
{
	map_foreach(struct runtime_process *, attached, &runtimes->processes)
		detach(*attached);
	map_clear(&runtimes->processes);
	for (enum runtime_id id = 0; id < RUNTIME_IDS; id++)
		if (runtimes->read[id].runtime)
			runtimes->read[id].runtime->free_names(runtimes->read[id].names);
}

/* Returns NULL if @process, which may be NULL, has no runtime of that @kind. */
static struct runtime_process *find_process(const struct runtimes *runtimes,
					    const struct process *process, enum frame_kind kind)
{
	return process ? map_get_pointer(&runtimes->processes,
					 &(struct attachment_key){ process->key, kind })
		       : NULL;
}

static const struct mapping *detect(const struct runtime *runtime, const struct space *space)
{
	array_foreach(mapping, &space->mappings)
		if (runtime->detect(mapping))
			return mapping;
	return NULL;
}

/* Returns whether the process has @runtime, or one that it must give way to. */
static bool try_runtime(struct runtimes *runtimes, struct process *process,
			const struct runtime *runtime)
{
	struct runtime_process *attached = find_process(runtimes, process, runtime->kind);

	if (attached && attached->runtime == runtime) {
		if (runtime->notice)
			runtime->notice(attached);
		return true;
	}

	const struct mapping *mapping = detect(runtime, process->space);

	if (!mapping)
		return false;
	if (attached && attached->runtime->is_working(attached)) {
		process->is_examined = false;
		return true;
	}
	if (attached)
		detach(attached);
	attached = xcalloc(1, runtime->process_bytes);
	*attached = (struct runtime_process){ runtime, runtimes, process_hold(process) };
	map_put_pointer(&runtimes->processes,
			&(struct attachment_key){ process->key, runtime->kind }, attached);
	log_debug("process %u: its generated code is %s, which a perf map or a jitdump must name",
		  process->key.pid, runtime->module);
	runtime->attach(attached, mapping);
	return true;
}

void runtimes_examine(struct runtimes *runtimes, struct process *process)
{
	unsigned found_kinds = 0;

	if (process->is_examined || !process->space || !process->is_complete)
		return;
	process->is_examined = true;
	runtimes_expect(runtimes, process->space);
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		if ((*runtime)->detect && !(found_kinds >> (*runtime)->kind & 1) &&
		    try_runtime(runtimes, process, *runtime))
			found_kinds |= 1U << (*runtime)->kind;
}

bool runtimes_tidy(struct runtimes *runtimes, uint64_t now_ns)
{
	bool has_polled = false;

	map_foreach(struct runtime_process *, attached, &runtimes->processes) {
		if (!(*attached)->runtime->tidy)
			continue;
		(*attached)->runtime->tidy(*attached, now_ns);
		has_polled = true;
	}
	return has_polled;
}

void runtimes_forget(struct runtimes *runtimes, uint64_t before_ns)
{
	map_foreach(struct runtime_process *, entry, &runtimes->processes) {
		struct runtime_process *attached = *entry;
		const struct process *process = attached->process;
		unsigned own_holds = !!find_process(runtimes, process, FRAME_INTERPRETED) +
				     !!find_process(runtimes, process, FRAME_GENERATED);

		if (process->ended_ns && process->holds == own_holds &&
		    MAX(process->ended_ns, process->seen_ns) < before_ns &&
		    !attached->runtime->is_working(attached))
			detach(attached);
	}
	map_shrink(&runtimes->processes);
}

static enum frame_kind kind_of(uint64_t frame)
{
	return frame & FRAME_READ_BIT ? FRAME_INTERPRETED : FRAME_GENERATED;
}

void runtimes_want(struct runtimes *runtimes, struct process *process, const __u64 *frames,
		   size_t count, bool is_occupied)
{
	for (size_t i = 0; process && i < count; i++) {
		if (!frame_is_runtime(frames[i]))
			continue;
		runtimes_examine(runtimes, process);

		struct runtime_process *attached =
			find_process(runtimes, process, kind_of(frames[i]));

		if (attached)
			attached->runtime->want(attached, frames[i], is_occupied);
	}
}

void runtimes_flush(struct runtimes *runtimes, uint64_t until_ns)
{
	runtimes->flushed_until_ns = until_ns;
	map_foreach(struct runtime_process *, attached, &runtimes->processes)
		(*attached)->runtime->flush(*attached);
}

bool runtimes_are_busy(const struct runtimes *runtimes)
{
	/* So once a profile has shown a runtime's sleepers, its running threads are read too. */
	for (enum runtime_id id = 0; id < RUNTIME_IDS; id++)
		if (runtimes->read[id].program == PROGRAM_LOADING)
			return true;
	map_foreach(struct runtime_process *, attached, &runtimes->processes)
		if ((*attached)->runtime->is_busy(*attached))
			return true;
	return false;
}

void runtimes_arrange(const struct runtimes *runtimes, const struct process *process,
		      struct stack *stack)
{
	struct runtime_process *attached = find_process(runtimes, process, FRAME_GENERATED);
	uint32_t present = 0;

	/* Interpreters' frames come before all native ones. */
	for (size_t i = stack->shape.kernel_count;
	     i < stack_frame_count(&stack->shape) && stack->frames[i] & FRAME_READ_BIT; i++)
		present |= 1U << frame_runtime_id(stack->frames[i]);
	for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIME_IDS; id++)
		if (present >> id & 1 && runtimes->read[id].runtime->arrange)
			runtimes->read[id].runtime->arrange(runtimes->read[id].names, stack);
	if (attached)
		attached->runtime->trim(attached, stack);
}

uint32_t runtimes_intern(struct runtimes *runtimes, const struct process *process, uint64_t frame,
			 struct profile *profile)
{
	struct runtime_process *attached = find_process(runtimes, process, kind_of(frame));
	const struct read_runtime *read = &runtimes->read[frame_runtime_id(frame)];
	const struct runtime *runtime = attached ? attached->runtime : read->runtime;

	if (!runtime)
		return profile_intern_gap(profile, PROFILE_ANONYMOUS);

	const struct object_line unnamed = { runtime->unnamed, runtime->unnamed, "", 0, 0 };
	const struct object_line *line =
		attached ? runtime->name(attached, frame) : runtime->find_name(read->names, frame);

	if (!line)
		line = &unnamed;

	struct profile_module module = { profile_intern_string(profile, runtime->module), 0 };
	struct profile_function function = { profile_intern_string(profile, line->name),
					     profile_intern_string(profile, line->system_name),
					     profile_intern_string(profile, line->file),
					     line->start_line };
	/* An address means nothing outside its process, and would only keep equal frames apart. */
	struct profile_location location = {
		.module = profile_intern_module(profile, &module),
		.kind = runtime->kind,
		.runtime = profile_intern_string(profile, runtime->frame_type),
		.unnamed = line == &unnamed ? FRAME_NO_SYMBOL : FRAME_NAMED,
	};

	return profile_intern_location(
		profile, &location,
		&(struct profile_line){ profile_intern_function(profile, &function), line->line },
		1);
}
