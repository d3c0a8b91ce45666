/* What the server may ask about probes, and what the collector reports back. A capture is the
 * probes of one request for events or calls, from its names to its profile. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "profile/probed.h"
#include "profile/profile.h"

enum {
	CAPTURE_MAX_RUNNING = 4
};

struct capture_options {
	const struct probe_request *request; /* need not outlive the call */
	uint64_t duration_ns;
	pid_t expected_pid; /* or 0: one that is about to start the probed program */
};

/* A capture goes through these in order, and may skip to the last. */
enum capture_state {
	CAPTURE_STARTING,
	CAPTURE_PROBING,
	CAPTURE_ENDING,
	CAPTURE_ENDED, /* and its probes are gone */
};

/* Each overrides those before it. */
enum capture_verdict {
	CAPTURE_GO_ON,
	CAPTURE_STOP,    /* end now, with a profile */
	CAPTURE_ABANDON, /* end now; nobody wants the profile */
};

/* All zeroes is none. */
struct capture_outcome {
	int error; /* 0 or -errno; -EINVAL blames the request */
	struct buffer problem;
	struct profile *profile;           /* with comments */
	struct probed_functions functions; /* none for events */
	bool is_untimed; /* calls that all weigh 1, since no function has a return probe */
};

static inline void capture_outcome_clear(struct capture_outcome *outcome)
{
	buffer_clear(&outcome->problem);
	profile_free(outcome->profile);
	probed_functions_clear(&outcome->functions);
	*outcome = (struct capture_outcome){ 0 };
}

/* One change of a capture's state. */
struct capture_news {
	uint64_t id;
	enum capture_state state;
	struct capture_outcome outcome; /* once it has ended */
};

/* Takes over the outcome in @news. It is called on the capture's thread. */
typedef void capture_news_fn(void *context, struct capture_news news);

/* The collector's probes, in this process or across the link. Thread-safe. */
struct probing {
	/* Sets @id, which is never 0. Returns 0, -EBUSY past CAPTURE_MAX_RUNNING, or -errno. */
	int (*start)(struct probing *probing, const struct capture_options *options, uint64_t *id);
	/* Waits for no probe, and is harmless once the capture has ended. */
	void (*end)(struct probing *probing, uint64_t id, enum capture_verdict verdict);
};
