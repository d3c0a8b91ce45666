/* A process that does something which might block or crash, and can be killed for it.
 *
 * The helper's side is a loop of message_receive() and message_send() without a waiter. */
#pragma once

#include <stdint.h>

#include "helper/message.h"
#include "helper/spawner.h"

struct helper;

struct helper_limits {
	/* How long it may sleep without using any CPU. This tells a helper that is stuck from one
	 * that is only slow because the machine is busy. */
	uint64_t stall_ns;
	uint64_t total_ns;
	size_t reply_bytes, reply_fds;
};

/* Returns 0 or -errno. */
int helper_new(struct spawner *spawner, const char *name, helper_main_fn *run, struct helper **out);
/* Kills the process without waiting for it. */
void helper_free(struct helper *helper);
DEFINE_CLEANUP(helper)

/* For the helper's side, once it has its only request: it dies when the caller lets go of it, even
 * if the caller may send no signal. Returns 0 or -errno. */
int helper_die_at_hangup(int socket);

/* The proportional set size. */
uint64_t helper_memory_bytes(const struct helper *helper);

/* Sends a request and waits for the reply. Returns 0, -ETIMEDOUT past a time limit, -EPIPE if the
 * helper died, or another -errno. After a failure the helper is only good for helper_free(). */
int helper_call(struct helper *helper, const void *request, size_t size, const int *fds,
		size_t fd_count, const struct helper_limits *limits, struct message *reply);
