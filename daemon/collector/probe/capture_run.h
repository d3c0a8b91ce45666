/* What a capture's thread does. */
#pragma once

#include "collector/probe/probe_feeds.h"
#include "collector/reader/reader.h"
#include "link/probing.h"
#include "link/schedule.h"

/* The parts of the collector that every capture uses. They outlive it. */
struct capture_means {
	struct objects *objects;
	struct programs *programs;
	struct reader *reader;
	struct probe_feeds *feeds;
	struct schedule *schedule;
	uint64_t max_memory_bytes;
	double budget; /* the share of one CPU that a capture may cost */
	bool is_all_in_scope;
};

struct capture_run {
	const struct capture_means *means;
	struct capture_options options;
	uint64_t id;

	/* Tells the state, and waits until @until_ns unless there is a verdict. */
	enum capture_verdict (*pause)(struct capture_run *run, enum capture_state state,
				      uint64_t until_ns);

	/* The results, which start as zeroes. */
	struct targets targets;
	struct profile *profile;
	struct buffer problem;
	bool is_over_budget;
};

/* Returns 0, or -errno with a problem. Either way nothing is left in the kernel. */
int capture_run(struct capture_run *run);
