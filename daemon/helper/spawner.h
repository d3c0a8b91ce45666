/* A small process that forks helpers on request.
 *
 * It is forked before the daemon has threads, BPF objects or much memory, so a helper costs one
 * cheap fork, no exec, and inherits nothing but its socket. Helpers die with the spawner, and the
 * spawner with the daemon. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"

struct spawner;

/* A helper's main function. Its result is the exit status. */
typedef int helper_main_fn(int socket);

struct spawned {
	pid_t pid;
	int pidfd, socket;
};

struct spawner_usage {
	uint64_t cpu_ns;       /* of the spawner and all helpers, present and past */
	uint64_t memory_bytes; /* their proportional set size now */
};

/* Call while the process has one thread. Returns 0 or -errno. */
int spawner_new(struct spawner **out);
/* The same for a caller that is not trusted: the spawner ends if it is asked to run anything but
 * @run. */
int spawner_new_for(helper_main_fn *run, struct spawner **out);
/* Kills every helper, so that calls to them fail at once, and refuses new ones. */
void spawner_stop(struct spawner *spawner);
/* Undoes a SIGSTOP, under which every call here would wait. */
void spawner_continue(struct spawner *spawner);
bool spawner_is_alive(const struct spawner *spawner);
void spawner_free(struct spawner *spawner);
DEFINE_CLEANUP(spawner)

/* Runs @run in a new process that shows as @name. The caller owns both descriptors of @out.
 * Thread-safe. Returns 0 or -errno. */
int spawner_fork(struct spawner *spawner, const char *name, helper_main_fn *run,
		 struct spawned *out);

/* Calls privileges_keep() in the spawner, and so for all later helpers. Returns 0 or -errno. */
int spawner_keep_capabilities(struct spawner *spawner, uint64_t kept);

/* Thread-safe. Returns 0 or -errno. */
int spawner_get_usage(struct spawner *spawner, struct spawner_usage *usage);
