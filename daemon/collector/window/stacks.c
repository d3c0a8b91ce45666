#include "collector/window/stacks.h"

#include "base/holds.h"
#include "base/log.h"
#include "base/memory.h"

#define STACK_IDLE_NS (45 * NS_PER_S)

void stacks_init(struct stacks *stacks, struct namer *namer, const struct announced *announced,
		 size_t limit_bytes)
{
	*stacks = (struct stacks){ .namer = namer,
				   .announced = announced,
				   .by_hash = MAP_OF(uint64_t, void *),
				   .limit_bytes = limit_bytes };
	shares_init(&stacks->shares);
}

static size_t stack_bytes(const struct stack_shape *shape)
{
	return sizeof(struct known_stack) + stack_frame_count(shape) * sizeof(uint64_t);
}

static size_t used_bytes(const struct stacks *stacks)
{
	return stacks->size_bytes + map_size_bytes(&stacks->by_hash) +
	       namer_size_bytes(stacks->namer);
}

static void account(struct stacks *stacks, const struct known_stack *stack, ssize_t bytes)
{
	stacks->size_bytes += bytes;
	if (stack->is_in_reserve)
		stacks->reserve_bytes += bytes;
	shares_add(&stacks->shares, stack->pid, bytes);
}

static void remove_stack(struct stacks *stacks, struct known_stack *stack)
{
	for (uint32_t i = stack->shape.kernel_count; i < stack_frame_count(&stack->shape); i++)
		namer_drop(stacks->namer, stack->frames[i]);
	account(stacks, stack, -(ssize_t)stack_bytes(&stack->shape));
	map_remove(&stacks->by_hash, &stack->hash);
	free(stack);
}

void stacks_clear(struct stacks *stacks)
{
	map_foreach(struct known_stack *, stack, &stacks->by_hash)
		remove_stack(stacks, *stack);
	map_clear(&stacks->by_hash);
	shares_clear(&stacks->shares);
}

struct known_stack *stacks_find(struct stacks *stacks, uint64_t hash)
{
	struct known_stack *stack = map_get_pointer(&stacks->by_hash, &hash);

	if (stack) {
		stack->used_ns = 0;
		stack->is_withdrawn = false;
	}
	return stack;
}

static bool has_room(const struct stacks *stacks, uint32_t pid, bool is_lasting)
{
	size_t limit_bytes = memory_allowance(stacks->limit_bytes);

	if (is_lasting)
		limit_bytes += stacks->limit_bytes / 8;
	return shares_fill(&stacks->shares, pid, used_bytes(stacks)) <= limit_bytes;
}

/* One process can leave the store overfull, since names come later than their stacks, and the
 * allowance can shrink. The reserve is for its neighbours. */
static bool may_use_reserve(const struct stacks *stacks, uint32_t pid)
{
	return shares_get(&stacks->shares, pid) < stacks->limit_bytes / 32 &&
	       stacks->reserve_bytes < stacks->limit_bytes / 16;
}

static struct known_stack *add(struct stacks *stacks, uint32_t pid, const struct stack_shape *shape,
			       const __u64 *frames, bool is_lasting)
{
	uint64_t hash = stack_hash(shape, frames);
	struct known_stack *stack = stacks_find(stacks, hash);

	if (stack)
		return stack;

	bool is_in_reserve = !has_room(stacks, pid, is_lasting);

	if (is_in_reserve && !may_use_reserve(stacks, pid)) {
		if (stacks->refused_pid != pid)
			log_debug("process %u: no room for more of its stacks", pid);
		stacks->refused_pid = pid;
		announced_withdraw(stacks->announced, hash);
		return NULL;
	}
	stack = xcalloc(1, stack_bytes(shape));
	*stack = (struct known_stack){
		.hash = hash, .pid = pid, .is_in_reserve = is_in_reserve, .shape = *shape
	};
	for (uint32_t i = 0; i < stack_frame_count(shape); i++) {
		stack->frames[i] = frames[i];
		if (i < shape->kernel_count)
			continue;
		namer_hold(stacks->namer, frames[i]);
		stack->has_runtime_frames |=
			frame_is_runtime(frames[i]) && !(frames[i] & FRAME_READ_BIT);
	}
	account(stacks, stack, (ssize_t)stack_bytes(shape));
	map_put_pointer(&stacks->by_hash, &hash, stack);
	return stack;
}

struct known_stack *stacks_add(struct stacks *stacks, uint32_t pid, const struct stack_shape *shape,
			       const __u64 *frames)
{
	return add(stacks, pid, shape, frames, false);
}

struct known_stack *stacks_add_lasting(struct stacks *stacks, uint32_t pid,
				       const struct stack_shape *shape, const __u64 *frames)
{
	return add(stacks, pid, shape, frames, true);
}

struct known_stack *known_stack_hold(struct known_stack *stack)
{
	if (stack)
		stack->holds++;
	return stack;
}

void known_stack_drop(struct known_stack *stack)
{
	if (stack)
		holds_release(&stack->holds);
}

uint64_t known_stack_owner(const struct known_stack *stack, const struct process *process)
{
	return stack && stack->has_runtime_frames ? (uintptr_t)process : 0;
}

void known_stack_want_names(const struct known_stack *stack, struct process *process,
			    struct runtimes *runtimes, bool is_occupied)
{
	if (known_stack_owner(stack, process))
		runtimes_want(runtimes, process, stack->frames + stack->shape.kernel_count,
			      stack->shape.user_count, is_occupied);
}

void stacks_forget(struct stacks *stacks, uint64_t now_ns, bool is_hurried)
{
	bool is_filling = used_bytes(stacks) > memory_allowance(stacks->limit_bytes) / 4;
	uint64_t idle_ns = is_filling || is_hurried ? 0 : STACK_IDLE_NS;

	map_foreach(struct known_stack *, entry, &stacks->by_hash) {
		struct known_stack *stack = *entry;

		if (stack->holds || !stack->used_ns) {
			stack->used_ns = now_ns;
			stack->is_withdrawn = false;
		} else if (stack->is_withdrawn) {
			remove_stack(stacks, stack);
		} else if (stack->used_ns + idle_ns < now_ns) {
			announced_withdraw(stacks->announced, stack->hash);
			stack->is_withdrawn = true;
		}
	}
	map_shrink(&stacks->by_hash);
	namer_shrink(stacks->namer);
}
