/* How often each probed function was called, and for how long. */
#pragma once

#include "server/analysis/frames.h"
#include "server/render/format.h"

struct call_figures {
	char *name;
	const char *module, *file; /* "" unless it was called */
	const char *untimed;       /* NULL, or why it has no times */
	struct weight self;        /* it also has the calls */
	struct weight total;
	/* Both are 0 unless the profile has lengths. */
	int64_t returned, longest_ns;
};

/* The longest total comes first, and then the most calls. */
struct call_figures_list {
	ARRAY(struct call_figures) rows;
	struct frames *frames;
};

#define auto_call_figures __attribute__((cleanup(call_figures_clear))) struct call_figures_list

/* Takes a rendering of calls. Unless that lists the functions, they are the leaves of its stacks,
 * and a total is the self time of the stacks that hold the function. */
struct call_figures_list call_figures_list(const struct rendering *rendering);
void call_figures_clear(struct call_figures_list *list);
