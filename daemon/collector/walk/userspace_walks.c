#include "collector/walk/userspace_walks.h"

#include "base/memory.h"
#include "collector/walk/userspace_walk_state.h"

enum {
	/* One step reads three saved registers and, in a realigned frame, its CFA. */
	MAX_READS_A_FRAME = 4,
};

/* Only the kernel can take the Python frames of a thread that runs, so it is told of an interpreter
 * at once: before the tables are there, and before a sleeper wakes. */
static void hurry_python(struct userspace_walk *walk, const struct mapping *mapping)
{
	const struct process *process = walk->walker.process;
	const struct module *module =
		mapping && mapping->origin ? loader_known_module(mapping->origin, process) : NULL;

	if (module && module->python && !process->published.python_at && !walk->has_hurried) {
		walk->has_hurried = true;
		userspace_walk_want_in_kernel(walk);
	}
}

/* Returns whether the walk can go on at once. */
static bool step(struct userspace_walk *walk)
{
	struct walk *state = &walk->context.walk;

	uretprobes_restore_pc(walk->uretprobes, walk->context.uretprobe_count, state);

	uint64_t pc = walk_lookup_pc(state), frame = frame_generated(walk->code_epoch, pc), missing;
	const struct mapping *mapping = space_find(walk->space, pc);
	struct unwind_rule rule = { 0 };

	if (!mapping) {
		walk->walker.process->wants_scan |= !state->is_guessed;
		userspace_walk_conclude(walk, state->is_guessed ? WALK_NO_RULE : WALK_NO_MAPPING);
		return false;
	}
	if (mapping->origin) {
		struct module *module;
		enum readiness readiness = loader_need_rule(walk->walks->loader, &walk->walker,
							    mapping, pc, &module, &rule);

		hurry_python(walk, mapping);
		if (readiness == IS_COMING)
			return false;
		frame = pc + loader_frame_bias(mapping, module);
		if (readiness == IS_UNAVAILABLE) {
			userspace_walk_give_up(walk, WALK_NOT_LOADED, &frame);
			return false;
		}
	}

	enum walk_end end = unwinder_step(state, &rule, held_copy_get(&walk->copy), &missing);

	if (missing && walk->is_sleeper && walk->reads_of_frame < MAX_READS_A_FRAME) {
		userspace_walk_read_stack(walk, missing, frame);
		return false;
	}
	walk->reads_of_frame = 0;
	array_push(&walk->frames, frame);
	if (end == WALK_GOES_ON && walk->frames.count - walk->shape.kernel_count == MAX_USER_FRAMES)
		end = WALK_TOO_DEEP;
	if (end != WALK_GOES_ON)
		userspace_walk_conclude(walk, end);
	return end == WALK_GOES_ON;
}

static void advance(struct userspace_walk *walk)
{
	struct loader *loader = walk->walks->loader;
	struct process *process = walk->walker.process;

	if (walk->is_finished || walk->is_reading || walk->is_parked)
		return;
	if (walk->native_end != WALK_GOES_ON) {
		userspace_walk_conclude(walk, walk->native_end);
		return;
	}
	if (!walk->space) {
		enum readiness readiness =
			processes_need_space(loader->processes, process, walk->walker.tid);

		if (readiness == IS_UNAVAILABLE)
			userspace_walk_give_up(walk, WALK_NOT_LOADED, NULL);
		if (readiness != IS_READY)
			return;
		walk->space = space_hold(process->space);
		runtimes_examine(walk->walks->runtimes, process);
	}
	if (loader_need_build_id(loader, &walk->walker, walk->space) == IS_COMING)
		return;
	hurry_python(walk, space_find(walk->space, process->exe_address));
	while (step(walk))
		continue;
}

static void advance_or_pack(struct userspace_walk *walk)
{
	advance(walk);
	if (walk->walks->copied_bytes > walk->walks->limit_bytes / 8)
		held_copy_pack(&walk->copy);
}

static struct userspace_walk *create(struct userspace_walks *walks, struct process *process,
				     uint32_t tid, const struct user_context *context,
				     const struct stack_shape *shape, const __u64 *frames)
{
	struct userspace_walk *walk = xcalloc(1, sizeof(*walk));
	size_t count = stack_frame_count(shape);

	*walk = (struct userspace_walk){ .walks = walks,
					 .holds = 1,
					 .walker = { process_hold(process), (pid_t)tid,
						     context->root_id },
					 .context = *context,
					 .code_epoch = process->code_epoch,
					 .shape = *shape,
					 .native_end = WALK_GOES_ON,
					 .copy.account_bytes = &walks->copied_bytes,
					 .dropped_records = walks->dropped_records };
	memcpy(array_extend(&walk->frames, count), frames, count * sizeof(*frames));
	if (context->uretprobe_count)
		walk->uretprobes = xmemdup(frames + count,
					   context->uretprobe_count * sizeof(struct uretprobe));
	process_begin_walk(process);
	return walk;
}

/* The kernel has sent their names before, and no stack has them until the walk ends. */
static void hold_python_frames(struct userspace_walk *walk)
{
	const __u64 *frames = walk->frames.items + walk->shape.kernel_count;

	while (walk->held_frame_count < walk->shape.user_count &&
	       frames[walk->held_frame_count] & FRAME_INTERPRETED_BIT)
		namer_hold(walk->walks->stacks->namer, frames[walk->held_frame_count++]);
}

static struct userspace_walk *keep_if_pending(struct userspace_walk *walk)
{
	if (!walk->is_finished) {
		walk->holds++;
		array_push(&walk->walks->pending, walk);
	}
	return walk;
}

struct userspace_walk *userspace_walk_from_snapshot(struct userspace_walks *walks,
						    struct process *process,
						    const struct snapshot_record *record)
{
	const __u64 *frames = (const __u64 *)(record + 1);
	const char *bytes = (const char *)(frames + stack_frame_count(&record->shape)) +
			    record->context.uretprobe_count * sizeof(struct uretprobe);
	size_t size = (const char *)record + record->header.size_bytes - bytes;
	struct userspace_walk *walk =
		create(walks, process, record->key.tid, &record->context, &record->shape, frames);

	hold_python_frames(walk);
	held_copy_set(&walk->copy,
		      (struct stack_copy){ record->address, xmemdup(bytes, size), size });
	advance_or_pack(walk);
	if (!walk->is_finished && walks->copied_bytes > memory_allowance(walks->limit_bytes))
		userspace_walk_finish(walk, WALK_NOT_LOADED);
	return keep_if_pending(walk);
}

struct userspace_walk *userspace_walk_from_sleeper(struct userspace_walks *walks,
						   struct process *process,
						   const struct swept_record *record)
{
	struct userspace_walk *walk = create(walks, process, record->key.tid, &record->context,
					     &record->shape, record->frames);

	walk->is_sleeper = true;
	walk->futex = python_futex(&record->context.walk);
	if (record->shape.end != WALK_GOES_ON)
		userspace_walk_finish(walk, record->shape.end);
	return keep_if_pending(walk);
}

void userspace_walk_confirm(struct userspace_walk *walk)
{
	if (!walk->is_parked)
		return;
	walk->is_parked = false;
	walk->reads_of_frame = 0;
	walk->dropped_records = walk->walks->dropped_records;
}

/* Moves @walk on, and keeps it in the list where it then belongs. */
static void advance_and_sort(struct userspace_walks *walks, struct userspace_walk *walk)
{
	walk->awaits_turn = false;
	advance_or_pack(walk);
	if (walk->is_finished)
		userspace_walk_release(walk);
	else if (walk->awaits_turn)
		array_push(&walks->in_line, walk);
	else
		array_push(&walks->pending, walk);
}

void userspace_walks_advance(struct userspace_walks *walks)
{
	userspace_walk_list pending = walks->pending;
	size_t waiting = walks->in_line.count, served = 0;

	walks->pending = (userspace_walk_list){ 0 };
	array_foreach(walk, &pending)
		advance_and_sort(walks, *walk);
	array_free(&pending);
	/* Last, to use the room that those have made: only a read brings the next turn soon. */
	while (served < waiting && userspace_walks_may_read(walks))
		advance_and_sort(walks, walks->in_line.items[served++]);
	userspace_walks_submit_reads(walks);
	array_remove(&walks->in_line, 0, served);
	if (!walks->in_line.count)
		array_free(&walks->in_line);
}

static void clear_list(userspace_walk_list *list)
{
	array_foreach(walk, list) {
		userspace_walk_supersede(*walk, NULL, NULL);
		userspace_walk_release(*walk);
	}
	array_free(list);
}

void userspace_walks_clear(struct userspace_walks *walks)
{
	clear_list(&walks->pending);
	clear_list(&walks->in_line);
}
