#include "collector/probe/capture.h"

#include <errno.h>
#include <malloc.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "collector/probe/capture_run.h"

struct captures {
	struct pipeline *pipeline;
	double budget;
	bool is_all_in_scope;
	int changed_fd;

	pthread_mutex_t lock; /* also guards each capture's state, holds and is_stopped */
	pthread_cond_t changed;
	struct captures_stats stats;
	ARRAY(struct capture *) list; /* oldest first */
};

struct capture {
	struct capture_run run;
	struct captures *captures;
	struct probe_request request;
	char *name;
	uint64_t due_ns;
	enum capture_state state;
	unsigned holds; /* its thread is not among them */
	bool is_stopped;
	int error;
};

static void capture_free(struct capture *capture)
{
	array_foreach(event, &capture->request.events)
		free((char *)*event);
	array_free(&capture->request.events);
	free((char *)capture->request.function);
	free(capture->name);
	targets_clear(&capture->run.targets);
	profile_free(capture->run.profile);
	buffer_clear(&capture->run.problem);
	free(capture);
}

/* Frees the captures that have ended and that nobody holds, but for the latest with names. */
static void forget_captures(struct captures *captures, size_t kept)
{
	for (size_t i = captures->list.count; i-- > 0;) {
		struct capture *capture = captures->list.items[i];

		if (capture->holds || capture->state != CAPTURE_ENDED)
			continue;
		if (capture->name && !capture->error && kept) {
			kept--;
			continue;
		}
		capture_free(capture);
		array_remove(&captures->list, i, 1);
	}
}

int captures_new(struct pipeline *pipeline, double budget, bool is_all_in_scope,
		 struct captures **out)
{
	struct captures captures = { .pipeline = pipeline,
				     .budget = budget,
				     .is_all_in_scope = is_all_in_scope,
				     .changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };

	if (captures.changed_fd < 0)
		return -errno;
	*out = xmemdup(&captures, sizeof(captures));
	return 0;
}

void captures_free(struct captures *captures)
{
	if (!captures)
		return;
	pthread_mutex_lock(&captures->lock);
	while (captures->stats.running)
		pthread_cond_wait(&captures->changed, &captures->lock);
	pthread_mutex_unlock(&captures->lock);
	forget_captures(captures, 0);
	array_free(&captures->list);
	fd_close(&captures->changed_fd);
	free(captures);
}

int captures_fd(const struct captures *captures)
{
	return captures->changed_fd;
}

void captures_get_stats(struct captures *captures, struct captures_stats *stats)
{
	pthread_mutex_lock(&captures->lock);
	*stats = captures->stats;
	pthread_mutex_unlock(&captures->lock);
}

static void set_state(struct capture *capture, enum capture_state state)
{
	struct captures *captures = capture->captures;

	if (capture->state == state)
		return;
	captures->stats.probing += (state == CAPTURE_PROBING) - (capture->state == CAPTURE_PROBING);
	capture->state = state;
	eventfd_write(captures->changed_fd, 1);
}

static enum capture_verdict pause_run(struct capture_run *run, enum capture_state state,
				      uint64_t until_ns)
{
	struct capture *capture = (struct capture *)run;
	struct captures *captures = capture->captures;
	struct timespec until = clock_timespec(until_ns);

	pthread_mutex_lock(&captures->lock);
	set_state(capture, state);
	while (capture->holds && !capture->is_stopped &&
	       pthread_cond_clockwait(&captures->changed, &captures->lock, CLOCK_MONOTONIC,
				      &until) == 0)
		continue;

	enum capture_verdict verdict = !capture->holds       ? CAPTURE_ABANDON
				       : capture->is_stopped ? CAPTURE_STOP
							     : CAPTURE_GO_ON;

	pthread_mutex_unlock(&captures->lock);
	return verdict;
}

static void run(void *argument)
{
	struct capture *capture = argument;
	struct captures *captures = capture->captures;

	capture->error = capture_run(&capture->run);
	/* A capture that is kept must not hold up an unmount. */
	array_foreach(file, &capture->run.targets.files)
		fd_close(&file->fd);
	malloc_trim(0);

	pthread_mutex_lock(&captures->lock);
	captures->stats.over_budget += capture->run.is_over_budget;
	captures->stats.running--;
	set_state(capture, CAPTURE_ENDED);
	forget_captures(captures, CAPTURE_MAX_KEPT);
	pthread_cond_broadcast(&captures->changed);
	pthread_mutex_unlock(&captures->lock);
}

int capture_start(struct captures *captures, const struct capture_options *options,
		  struct capture **out)
{
	const struct probe_request *request = options->request;
	struct capture *capture = xcalloc(1, sizeof(*capture));
	int r = -EBUSY;

	*capture = (struct capture){ .run = { .pipeline = captures->pipeline,
					      .options = *options,
					      .budget = captures->budget,
					      .is_all_in_scope = captures->is_all_in_scope,
					      .pause = pause_run },
				     .captures = captures,
				     .request.function =
					     request->function ? xstrdup(request->function) : NULL,
				     .name = options->name ? xstrdup(options->name) : NULL,
				     .due_ns = clock_now_ns() + options->duration_ns,
				     .holds = 1 };
	array_foreach(event, &request->events)
		array_push(&capture->request.events, xstrdup(*event));
	capture->run.options.request = &capture->request;

	pthread_mutex_lock(&captures->lock);
	capture->run.id = captures->stats.started + 1;
	if (captures->stats.running < CAPTURE_MAX_RUNNING)
		r = thread_start(NULL, "dwell-capture", run, capture);
	if (r == 0) {
		captures->stats.running++;
		captures->stats.started++;
		array_push(&captures->list, capture);
	}
	pthread_mutex_unlock(&captures->lock);
	if (r < 0)
		capture_free(capture);
	else
		*out = capture;
	return r;
}

struct capture *capture_find(struct captures *captures, const char *name)
{
	struct capture *found = NULL;

	pthread_mutex_lock(&captures->lock);
	/* One that has lost its last hold before its end is on its way out. */
	array_foreach(capture, &captures->list)
		if ((*capture)->name && strcmp((*capture)->name, name) == 0 &&
		    ((*capture)->holds || (*capture)->state == CAPTURE_ENDED))
			found = *capture;
	if (found)
		found->holds++;
	pthread_mutex_unlock(&captures->lock);
	return found;
}

const struct probe_request *capture_get_request(const struct capture *capture)
{
	return &capture->request;
}

void capture_drop(struct capture *capture)
{
	if (!capture)
		return;

	struct captures *captures = capture->captures;

	pthread_mutex_lock(&captures->lock);
	assert(capture->holds);
	capture->holds--;
	forget_captures(captures, CAPTURE_MAX_KEPT);
	pthread_cond_broadcast(&captures->changed);
	pthread_mutex_unlock(&captures->lock);
}

void capture_stop(struct capture *capture)
{
	pthread_mutex_lock(&capture->captures->lock);
	capture->is_stopped = true;
	pthread_cond_broadcast(&capture->captures->changed);
	pthread_mutex_unlock(&capture->captures->lock);
}

enum capture_state capture_get_state(struct capture *capture)
{
	pthread_mutex_lock(&capture->captures->lock);

	enum capture_state state = capture->state;

	pthread_mutex_unlock(&capture->captures->lock);
	return state;
}

uint64_t capture_get_due_ns(const struct capture *capture)
{
	return capture->due_ns;
}

struct capture_outcome capture_get_outcome(const struct capture *capture)
{
	const struct targets *targets = &capture->run.targets;
	bool has_functions = targets->functions.list.count;

	return (struct capture_outcome){ .error = capture->error,
					 .problem = capture->run.problem.data,
					 .profile = capture->run.profile,
					 .functions = &targets->functions,
					 .is_untimed =
						 has_functions && !targets_are_timed(targets) };
}
