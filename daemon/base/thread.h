/* The one way to start a thread, and assertions on which thread is running. Work that comes in
 * pieces goes to jobs.h instead. */
#pragma once

#include <assert.h>
#include <pthread.h>
#include <stdbool.h>

/* All zeroes is one that has not been started. It must stay where it is while it runs. */
struct named_thread {
	pthread_t id;
	bool is_started;
};

typedef void thread_fn(void *argument);

/* Calls @run on a new thread, which top(1) shows as @name, a constant of up to 15 bytes. With a
 * NULL
 * @thread nobody joins it. Returns 0 or -errno. */
int thread_start(struct named_thread *thread, const char *name, thread_fn *run, void *argument);
/* Does nothing unless @thread has been started. */
void thread_join(struct named_thread *thread);

bool thread_is_current(const struct named_thread *thread);
#define assert_on_thread(thread) assert(thread_is_current(thread))

/* From now on the calling thread must not wait for a file, a client or another process. */
void thread_forbid_waiting(void);
bool thread_may_wait(void);
#define assert_may_wait() assert(thread_may_wait())
