/* The frames behind each stack hash. A stack is kept for a while after its last use, because the
 * kernel sends its frames only once. */
#pragma once

#include "abi/maps.h"
#include "base/shares.h"
#include "collector/process/namer.h"
#include "collector/runtimes/runtime.h"

struct known_stack {
	uint64_t hash;
	uint64_t used_ns; /* 0 if it has been used since the latest drain */
	unsigned holds;
	uint32_t pid; /* of the process whose share it is in */
	bool is_withdrawn, is_in_reserve, has_runtime_frames;
	bool was_idle; /* when it was last explained */
	struct stack_shape shape;
	__u64 frames[];
};

struct stacks {
	struct namer *namer;
	const struct announced *announced;
	struct map by_hash;
	struct shares shares;           /* in bytes */
	size_t size_bytes, limit_bytes; /* the limit includes the frames' names */
	uint32_t refused_pid;           /* the latest, so that the log names it once */
	size_t reserve_bytes;           /* the part of the size that is past the limit */
};

void stacks_init(struct stacks *stacks, struct namer *namer, const struct announced *announced,
		 size_t limit_bytes);
void stacks_clear(struct stacks *stacks);

/* These three return NULL for a stack that there is, or was, no room for. Unless it is held, a
 * stack is good until the next stacks_forget(). A new one counts toward the share of @pid. */
struct known_stack *stacks_add(struct stacks *stacks, uint32_t pid, const struct stack_shape *shape,
			       const __u64 *frames);
/* A sleeper's stack is taken once for all its windows, so it has room that others do not. */
struct known_stack *stacks_add_lasting(struct stacks *stacks, uint32_t pid,
				       const struct stack_shape *shape, const __u64 *frames);
struct known_stack *stacks_find(struct stacks *stacks, uint64_t hash);
/* Both take NULL. */
struct known_stack *known_stack_hold(struct known_stack *stack);
void known_stack_drop(struct known_stack *stack);
/* These two take a NULL stack. The same frames of a runtime have other names in another process, so
 * a stack's names are those of its hash and its owner, which is 0 for most. */
uint64_t known_stack_owner(const struct known_stack *stack, const struct process *process);
void known_stack_want_names(const struct known_stack *stack, struct process *process,
			    struct runtimes *runtimes, bool is_occupied);

/* Call after each drain. A stack is first withdrawn from the kernel, and freed only if the next
 * drain brings no count of it. @is_hurried says that the names which stacks hold are short of room.
 */
void stacks_forget(struct stacks *stacks, uint64_t now_ns, bool is_hurried);
