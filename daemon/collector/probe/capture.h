/* A capture: the probes of one request for events or calls, from its names to its profile. Each
 * has a thread, since parsing a file, attaching and detaching can all wait. Thread-safe. */
#pragma once

#include <sys/types.h>

#include "profile/probed.h"
#include "profile/profile.h"

enum {
	CAPTURE_MAX_RUNNING = 4,
	CAPTURE_MAX_KEPT = 4,
};

struct pipeline;
struct captures;
struct capture;

struct capture_options {
	/* These two need not outlive the call. */
	const struct probe_request *request;
	const char *name; /* or NULL; the latest captures that have one are kept when they end */
	uint64_t duration_ns;
	pid_t expected_pid; /* or 0: one that is about to start the probed program */
};

enum capture_state {
	CAPTURE_STARTING,
	CAPTURE_PROBING,
	CAPTURE_ENDING,
	CAPTURE_ENDED, /* and its probes are gone */
};

struct capture_outcome {
	int error; /* 0 or -errno; -EINVAL blames the request */
	const char *problem;
	const struct profile *profile;            /* with comments */
	const struct probed_functions *functions; /* none for events */
	bool is_untimed; /* calls that all weigh 1, since no function has a return probe */
};

struct captures_stats {
	uint64_t running, probing; /* now */
	uint64_t started, over_budget;
};

/* @budget is the share of one CPU that a capture may cost. Returns 0 or -errno. */
int captures_new(struct pipeline *pipeline, double budget, bool is_all_in_scope,
		 struct captures **out);
/* Ends all captures and waits for them, which needs the collector's thread. Nobody may hold one. */
void captures_free(struct captures *captures);
/* Becomes readable at each change of a capture's state. It is an eventfd for one reader. */
int captures_fd(const struct captures *captures);
void captures_get_stats(struct captures *captures, struct captures_stats *stats);

/* Gives a held capture. Returns 0, -EBUSY past CAPTURE_MAX_RUNNING, or another -errno. */
int capture_start(struct captures *captures, const struct capture_options *options,
		  struct capture **out);
/* Returns the capture called @name, held, or NULL. */
struct capture *capture_find(struct captures *captures, const char *name);
const struct probe_request *capture_get_request(const struct capture *capture);
/* Takes NULL, and never waits. With the last hold, the probes go. */
void capture_drop(struct capture *capture);

/* Ends it before its time. */
void capture_stop(struct capture *capture);
enum capture_state capture_get_state(struct capture *capture);
/* When it should have ended, but for the time that attaching and detaching take. */
uint64_t capture_get_due_ns(const struct capture *capture);
/* Once it has ended. */
struct capture_outcome capture_get_outcome(const struct capture *capture);
