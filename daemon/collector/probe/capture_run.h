/* What a capture's thread does. */
#pragma once

#include "collector/pipeline.h"
#include "collector/probe/capture.h"

struct capture_run {
	struct pipeline *pipeline;
	struct capture_options options;
	uint64_t id;
	double budget;
	bool is_all_in_scope;

	/* Tells the state, and waits until @until_ns unless there is a verdict. */
	enum capture_verdict {
		CAPTURE_GO_ON,
		CAPTURE_STOP,
		CAPTURE_ABANDON,
	} (*pause)(struct capture_run *run, enum capture_state state, uint64_t until_ns);

	/* The results, which start as zeroes. */
	struct targets targets;
	struct profile *profile;
	struct buffer problem;
	bool is_over_budget;
};

/* Returns 0, or -errno with a problem. Either way nothing is left in the kernel. */
int capture_run(struct capture_run *run);
