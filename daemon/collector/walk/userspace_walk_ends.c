/* How a walk ends, and how the weights that have waited for it are paid. */
#include "collector/walk/userspace_walk_state.h"

static void grant(struct userspace_walk *walk, const struct credit *credit)
{
	if (!walk->has_stack) {
		array_push(&walk->credits, *credit);
		credit->window->owed_credits++;
	} else if (credit->slot) {
		*credit->slot = known_stack_hold(walk->stack);
	} else {
		window_add(credit->window, &credit->key, walk->stack, walk->walker.process,
			   &credit->weights);
	}
}

static void pay_credits(struct userspace_walk *walk, struct known_stack *stack)
{
	known_stack_drop(walk->stack);
	walk->stack = known_stack_hold(stack);
	walk->has_stack = true;
	array_foreach(credit, &walk->credits) {
		credit->window->owed_credits--;
		grant(walk, credit);
	}
	array_free(&walk->credits);
}

void userspace_walk_pay_with_frames(struct userspace_walk *walk, enum walk_end end)
{
	walk->shape.user_count = walk->frames.count - walk->shape.kernel_count;
	walk->shape.end = end;
	pay_credits(walk, (walk->is_sleeper ? stacks_add_lasting : stacks_add)(
				  walk->walks->stacks, walk->walker.process->key.pid, &walk->shape,
				  walk->frames.items));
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
	walk->is_finished = true;
	for (size_t i = 0; i < walk->held_frame_count; i++)
		namer_drop(walk->walks->stacks->namer,
			   walk->frames.items[walk->shape.kernel_count + i]);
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
	userspace_walk_pay_with_frames(walk, end);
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
	userspace_walk_pay_with_frames(walk, end);
	walk->frames.count -= frame != NULL;
	walk->is_parked = true;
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
	if (walk->is_sleeper && !walk->is_finished)
		userspace_walk_finish(walk, WALK_UNREADABLE);
	userspace_walk_release(walk);
}

void userspace_walk_credit(struct userspace_walk *walk, struct window *window,
			   const struct sample_key *key, const struct weights *weights)
{
	grant(walk, &(struct credit){ window, *key, *weights, NULL });
}

bool userspace_walk_lend(struct userspace_walk *walk, struct window *window,
			 struct known_stack **slot)
{
	grant(walk, &(struct credit){ .window = window, .slot = slot });
	return walk->has_stack;
}

struct known_stack *userspace_walk_whole_stack(const struct userspace_walk *walk)
{
	return walk->is_finished && walk->stack && walk->stack->shape.end == WALK_ROOT ? walk->stack
										       : NULL;
}

void userspace_walk_supersede(struct userspace_walk *walk, struct known_stack *stack,
			      struct userspace_walk *successor)
{
	if (walk->is_finished)
		return;
	if (successor) {
		array_foreach(credit, &walk->credits) {
			grant(successor, credit);
			credit->window->owed_credits--;
		}
		array_free(&walk->credits);
	}
	pay_credits(walk, stack);
	stop(walk);
}

static void settle_list(const userspace_walk_list *list, const struct window *window)
{
	array_foreach(walk, list) {
		bool is_owing = false;

		array_foreach(credit, &(*walk)->credits)
			is_owing |= credit->window == window;
		if (is_owing)
			userspace_walk_pay_with_frames(*walk, WALK_NOT_LOADED);
	}
}

void userspace_walks_settle(struct userspace_walks *walks, struct window *window)
{
	settle_list(&walks->pending, window);
	settle_list(&walks->in_line, window);
}
