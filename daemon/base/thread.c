#include "base/thread.h"

#include <stdlib.h>

#include "base/alloc.h"

struct launch {
	const struct named_thread *thread;
	const char *name;
	thread_fn *run;
	void *argument;
};

static _Thread_local const struct named_thread *current;
static _Thread_local bool is_waiting_forbidden;

static void *enter(void *argument)
{
	auto_free struct launch *launch = argument;

	current = launch->thread;
	pthread_setname_np(pthread_self(), launch->name);
	launch->run(launch->argument);
	return NULL;
}

int thread_start(struct named_thread *thread, const char *name, thread_fn *run, void *argument)
{
	assert(!thread || !thread->is_started);

	struct launch *launch =
		xmemdup(&(struct launch){ thread, name, run, argument }, sizeof(*launch));
	pthread_t id;
	int error = pthread_create(&id, NULL, enter, launch);

	if (error) {
		free(launch);
		return -error;
	}
	if (thread)
		*thread = (struct named_thread){ id, true };
	else
		pthread_detach(id);
	return 0;
}

void thread_join(struct named_thread *thread)
{
	assert(!thread_is_current(thread));
	if (thread->is_started)
		pthread_join(thread->id, NULL);
	thread->is_started = false;
}

bool thread_is_current(const struct named_thread *thread)
{
	return current == thread;
}

void thread_forbid_waiting(void)
{
	is_waiting_forbidden = true;
}

bool thread_may_wait(void)
{
	return !is_waiting_forbidden;
}
