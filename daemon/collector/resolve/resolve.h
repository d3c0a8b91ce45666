/* Turns a closed window into a profile, with the names that are known by now. */
#pragma once

#include "collector/process/cgroups.h"
#include "collector/resolve/kernel_frames.h"
#include "collector/wait/explainer.h"
#include "collector/window/window.h"

struct resolver {
	struct namer *namer;
	struct runtimes *runtimes;
	struct cgroups *cgroups;
	struct kallsyms *kallsyms;
	struct scheduler_code scheduler;
	struct explainer *explainer;
	uint64_t period_ns;
};

/* Keeps the names and labels of a waker whose sleeper has yet to run, for one more window. */
void resolve_keep_waker(struct resolver *resolver, const struct thread_sample *waker,
			uint64_t now_ns);
/* Asks the runtimes and the kernel for the names of their frames in @window. */
void resolve_want_names(struct resolver *resolver, const struct window *window);
struct profile *resolve_window(struct resolver *resolver, const struct window *window);
