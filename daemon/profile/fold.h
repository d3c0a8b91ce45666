/* Folding light stacks into their callers, wherever the stacks are kept.
 *
 * The caller describes each stack as a path of steps: first its group, which stands for its labels,
 * and then its frames from the root on. The paths form a tree, whose lightest branches are cut off.
 * Folding only says how many steps of each path are left, so no weight can be lost. */
#pragma once

#include "base/array.h"
#include "profile/labels.h"
#include "profile/types.h"

enum {
	FOLD_GROUP_DEPTH = 1, /* of a path that has only its group */
	FOLD_CLASSES = SAMPLE_KINDS * (LABEL_ANY_STATE + 1) * 2,
};

/* A stack is light or heavy only within its class: sleepers would make all CPU time look light. */
static inline unsigned fold_class(enum sample_kind kind, unsigned state_bit, bool is_idle)
{
	return (kind * (LABEL_ANY_STATE + 1) + state_bit) * 2 + is_idle;
}

struct fold_path {
	double weight;
	uint32_t group;
	uint32_t depth; /* the number of its steps */
	union {
		uint32_t node;       /* while it is being folded */
		uint32_t kept_depth; /* the result */
	};
	/* These are for the caller, to find the sample and its frames. */
	uint32_t id;
	union {
		const uint32_t *locations;
		uint32_t stack;
	};
};

struct fold {
	ARRAY(struct fold_path) paths; /* the caller frees them; folding sorts them */
	/* Orders two paths of one group by the first step in which they differ, and sets
	 * @shared_depth to the number of steps before it. */
	int (*compare)(void *context, const struct fold_path *a, const struct fold_path *b,
		       uint32_t *shared_depth);
	void *context;
	uint32_t root_depth; /* every path has at least this many steps */

	/* A path is shortened until, with the others that end there, it weighs this or is a root.
	 */
	double min_weight;
	/* At most this many different paths are left. Roots stay, unless they are over half of it.
	 */
	size_t max_paths;
};

void fold_paths(struct fold *fold);
