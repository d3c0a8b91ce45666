/* Who calls whom. A call that recurs in a stack counts once for it. */
#pragma once

#include "server/analysis/frames.h"

struct call {
	uint32_t caller, callee; /* frames */
	struct weight weight;
	struct weight direct; /* the part of the stacks that end in the callee */
	bool is_indirect;     /* all of it passes through frames that were not chosen */
};

enum calls_choice {
	/* The callers and the callees of the chosen frames. */
	CALLS_AROUND,
	/* The calls among the chosen frames, as if there were no others. */
	CALLS_AMONG,
};

/* @is_chosen is indexed by frame. Returns the calls ordered by weight_compare(); the caller frees
 * them. */
struct call *calls_list(const struct frames *frames, const bool *is_chosen,
			enum calls_choice choice, size_t *count);
