/* The captures as those who asked for them see them: who holds each, how far it has come, and the
 * latest that have ended, by name. The probes themselves are the collector's. Thread-safe. */
#pragma once

#include "link/probing.h"

enum {
	CAPTURE_MAX_KEPT = 4
};

struct captures;
struct capture;

/* Returns 0 or -errno. */
int captures_new(struct captures **out);
/* Call before the first capture. */
void captures_use(struct captures *captures, struct probing *probing);
/* Nobody may hold a capture, and no more news may come. */
void captures_free(struct captures *captures);
/* Becomes readable at each change of a capture's state. It is an eventfd for one reader. */
int captures_fd(const struct captures *captures);
void captures_take_news(struct captures *captures, struct capture_news news);

/* Gives a held capture. With a @name, which is copied, it is kept for a while when it ends.
 * Returns 0, -EBUSY past CAPTURE_MAX_RUNNING, or another -errno. */
int capture_start(struct captures *captures, const struct capture_options *options,
		  const char *name, struct capture **out);
/* Returns the capture called @name, held, or NULL. */
struct capture *capture_find(struct captures *captures, const char *name);
const struct probe_request *capture_get_request(const struct capture *capture);
/* Takes NULL, and waits for no probe. With the last hold, the probes go. */
void capture_drop(struct capture *capture);

/* Ends it before its time. */
void capture_stop(struct capture *capture);
enum capture_state capture_get_state(struct capture *capture);
/* When it should have ended, but for the time that attaching and detaching take. */
uint64_t capture_get_due_ns(const struct capture *capture);
/* Once it has ended. */
const struct capture_outcome *capture_get_outcome(const struct capture *capture);
