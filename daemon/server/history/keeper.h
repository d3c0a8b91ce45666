/* The thread that moves windows from memory into the store and tidies it. Nobody waits for it. */
#pragma once

#include <pthread.h>

#include "server/history/recent.h"
#include "server/store/store.h"

struct keeper;

struct keeper_options {
	struct store *store;
	struct recent *recent;
	pthread_mutex_t *lock; /* guards the windows in memory */
	/* Called without the lock, when the store has all windows up to @stored_ns. */
	void (*on_stored)(void *context, uint64_t stored_ns);
	void *context;
};

/* Returns 0 or -errno. */
int keeper_new(const struct keeper_options *options, struct keeper **out);
/* Stores the windows that are left, if it can. */
void keeper_free(struct keeper *keeper);

/* Call with the lock held, after adding windows. */
void keeper_wake(struct keeper *keeper);
