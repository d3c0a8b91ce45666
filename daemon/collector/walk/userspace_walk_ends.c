/* How a walk ends, and how what has waited for its stack gets it. */
#include "collector/walk/userspace_walk_state.h"

/* Gives @waiter the walk's stack, now or once there is one. */
static void serve(struct userspace_walk *walk, const struct stack_waiter *waiter)
{
	if (!walk->has_stack) {
		array_push(&walk->waiters, *waiter);
		waiter->window->awaited_stacks++;
	} else if (waiter->slot) {
		*waiter->slot = known_stack_hold(walk->stack);
	} else {
		window_add(waiter->window, &waiter->key, walk->stack, walk->walker.process,
			   &waiter->weights);
	}
}

/* Has @server, which may be @walk itself, serve those that are waiting for @walk. */
static void pass_waiters(struct userspace_walk *walk, struct userspace_walk *server)
{
	array_foreach(waiter, &walk->waiters) {
		waiter->window->awaited_stacks--;
		serve(server, waiter);
	}
	array_free(&walk->waiters);
}

static void set_stack(struct userspace_walk *walk, struct known_stack *stack)
{
	known_stack_drop(walk->stack);
	walk->stack = known_stack_hold(stack);
	walk->has_stack = true;
	pass_waiters(walk, walk);
}

void userspace_walk_add_frames(struct userspace_walk *walk, const __u64 *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bool is_user = walk->frames.count >= walk->shape.kernel_count;

		array_push(&walk->frames, frames[i]);
		if (is_user && frames[i] & FRAME_READ_BIT) {
			namer_hold(walk->walks->stacks->namer, frames[i]);
			array_push(&walk->held_frames, frames[i]);
		}
	}
}

void userspace_walk_use_frames(struct userspace_walk *walk, enum walk_end end)
{
	struct stacks *stacks = walk->walks->stacks;
	uint32_t pid = walk->walker.process->key.pid;

	walk->shape.user_count = walk->frames.count - walk->shape.kernel_count;
	walk->shape.end = end;
	if (walk->is_sleeper)
		set_stack(walk, stacks_add_lasting(stacks, pid, &walk->shape, walk->frames.items));
	else
		set_stack(walk, stacks_add(stacks, pid, &walk->shape, walk->frames.items));
}

void userspace_walk_release(struct userspace_walk *walk)
{
	if (--walk->holds)
		return;
	known_stack_drop(walk->stack);
	process_drop(walk->walker.process);
	free(walk);
}

static void stop(struct userspace_walk *walk)
{
	walk->state = USERSPACE_WALK_FINISHED;
	array_foreach(frame, &walk->held_frames)
		namer_drop(walk->walks->stacks->namer, *frame);
	array_free(&walk->held_frames);
	free(take_ptr(walk->registers));
	held_copy_clear(&walk->copy);
	array_free(&walk->frames);
	free(take_ptr(walk->uretprobes));
	space_drop(take_ptr(walk->space));
	process_end_walk(walk->walker.process);
}

void userspace_walk_want_in_kernel(struct userspace_walk *walk)
{
	walk->walker.process->is_wanted_in_kernel = true;
	processes_note_change(walk->walks->loader->processes, walk->walker.process);
}

void userspace_walk_finish(struct userspace_walk *walk, enum walk_end end)
{
	userspace_walk_use_frames(walk, end);
	walk->walks->ends[end]++;
	/* The thread runs, so from now on the kernel should get as far by itself. */
	if (!walk->is_sleeper)
		userspace_walk_want_in_kernel(walk);
	stop(walk);
}

void userspace_walk_give_up(struct userspace_walk *walk, enum walk_end end, const uint64_t *frame)
{
	if (frame)
		array_push(&walk->frames, *frame);
	if (!walk->is_sleeper) {
		userspace_walk_finish(walk, end);
		return;
	}
	userspace_walk_use_frames(walk, end);
	walk->frames.count -= frame != NULL;
	walk->state = USERSPACE_WALK_PARKED;
	held_copy_clear(&walk->copy);
}

struct userspace_walk *userspace_walk_hold(struct userspace_walk *walk)
{
	if (walk)
		walk->holds++;
	return walk;
}

void userspace_walk_drop(struct userspace_walk *walk)
{
	if (!walk)
		return;
	if (walk->is_sleeper && !userspace_walk_is_finished(walk))
		userspace_walk_finish(walk, WALK_UNREADABLE);
	userspace_walk_release(walk);
}

void userspace_walk_credit(struct userspace_walk *walk, struct window *window,
			   const struct sample_key *key, const struct weights *weights)
{
	serve(walk, &(struct stack_waiter){ window, *key, *weights, NULL });
}

bool userspace_walk_fill_slot(struct userspace_walk *walk, struct window *window,
			      struct known_stack **slot)
{
	serve(walk, &(struct stack_waiter){ .window = window, .slot = slot });
	return walk->has_stack;
}

struct known_stack *userspace_walk_whole_stack(const struct userspace_walk *walk)
{
	return userspace_walk_is_finished(walk) && walk->stack &&
			       walk->stack->shape.end == WALK_ROOT
		       ? walk->stack
		       : NULL;
}

void userspace_walk_supersede(struct userspace_walk *walk, struct known_stack *stack,
			      struct userspace_walk *successor)
{
	if (userspace_walk_is_finished(walk))
		return;
	if (successor)
		pass_waiters(walk, successor);
	set_stack(walk, stack);
	stop(walk);
}

static void settle_list(const userspace_walk_list *list, const struct window *window)
{
	array_foreach(walk, list) {
		bool is_awaited = false;

		array_foreach(waiter, &(*walk)->waiters)
			is_awaited |= waiter->window == window;
		if (is_awaited)
			userspace_walk_use_frames(*walk, WALK_NOT_LOADED);
	}
}

void userspace_walks_settle(struct userspace_walks *walks, struct window *window)
{
	settle_list(&walks->pending, window);
	settle_list(&walks->in_line, window);
}
