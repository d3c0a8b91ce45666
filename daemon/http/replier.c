#include "http/replier.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "collect/capture.h"

enum {
	LANE_LIVE,
	LANE_PAST,
	/* It answers nothing, so windows reach the disk however long both others take. */
	LANE_INTAKE,
	LANES
};

struct job {
	void *client; /* NULL once it is cancelled while being answered */
	replier_answer_fn *answer;
	struct query query;
	const struct history_hold *hold; /* NULL for a capture, and once the reply is ready */
	bool is_ready;
	bool is_running; /* a thread is working on it without the lock */
	struct reply reply;
};

struct lane {
	struct replier *replier;
	int wake_fd;
	pthread_t thread;
	bool has_thread;
};

struct replier {
	struct history *history;
	uint64_t patience_ns;
	size_t max_reply_bytes;
	int ready_fd;
	struct lane lanes[LANES];

	pthread_mutex_t lock;
	ARRAY(struct job *) jobs; /* oldest first */
	bool is_stopping;
	struct replier_stats stats;
};

static void remove_job(struct replier *replier, struct job *job)
{
	size_t index = 0;

	while (replier->jobs.items[index] != job)
		index++;
	array_remove(&replier->jobs, index, 1);
	if (job->hold)
		history_release(replier->history, job->hold);
	query_clear(&job->query);
	reply_clear(&job->reply);
	free(job);
}

static bool reads_store(const struct replier *replier, const struct job *job)
{
	return history_needs_store(replier->history, job->hold) ||
	       job->query.base_span.from_unix_ns ||
	       query_latest_span(&job->query) != &job->query.span;
}

static bool capture_is_settled(const struct replier *replier, const struct job *job,
			       uint64_t now_ns, const char **refusal)
{
	if (capture_get_state(job->query.capture) == CAPTURE_ENDED) {
		*refusal = NULL;
		return true;
	}
	if (now_ns <= capture_get_due_ns(job->query.capture) + replier->patience_ns)
		return false;
	*refusal = "The capture has not ended; a probed process or its file system may be stuck.";
	return true;
}

/* Returns a job that can be answered, or else must be refused with the sentence in @refusal. The
 * live lane refuses for both, since the other may be stuck. */
static struct job *start_next_job(struct replier *replier, bool is_live, uint64_t now_ns,
				  const char **refusal)
{
	struct job *next = NULL;

	pthread_mutex_lock(&replier->lock);
	/* The oldest is looked at last, so a window that comes meanwhile lets none overtake it. */
	for (size_t i = replier->jobs.count; i-- > 0 && !replier->is_stopping;) {
		struct job *job = replier->jobs.items[i];

		if (job->is_ready || job->is_running)
			continue;
		if (job->query.capture) {
			if (is_live && capture_is_settled(replier, job, now_ns, refusal))
				next = job;
			continue;
		}

		bool is_covered = history_covers(replier->history, job->hold);

		if (is_covered && reads_store(replier, job) != is_live) {
			next = job;
			*refusal = NULL;
		} else if (is_live && now_ns > job->hold->due_ns + replier->patience_ns) {
			next = job;
			*refusal = is_covered
					   ? "The history is busy or its disk is stuck; try again "
					     "later. Profiles of the coming seconds still work."
					   : "Collection has stalled, so the profile never ended; "
					     "/healthz says why.";
		} else if (is_live && is_covered) {
			eventfd_write(replier->lanes[LANE_PAST].wake_fd, 1);
		}
	}
	if (next)
		next->is_running = true;
	pthread_mutex_unlock(&replier->lock);
	return next;
}

static void do_job(struct replier *replier, struct job *job, const char *refusal)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct capture_outcome outcome = job->query.capture && !refusal
						 ? capture_get_outcome(job->query.capture)
						 : (struct capture_outcome){ 0 };

	if (refusal)
		reply_refuse(&job->reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", refusal);
	else if (outcome.error)
		reply_refuse(&job->reply,
			     outcome.error == -EINVAL ? MHD_HTTP_BAD_REQUEST
						      : MHD_HTTP_INTERNAL_SERVER_ERROR,
			     "%s", outcome.problem);
	else
		job->answer(replier->history, job->hold, &job->query, &job->reply);

	pthread_mutex_lock(&replier->lock);
	replier->stats.rendered += !refusal;
	replier->stats.render_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	job->is_running = false;
	job->is_ready = true;
	if (job->hold)
		history_release(replier->history, take_ptr(job->hold));
	if (!job->client)
		remove_job(replier, job);
	pthread_mutex_unlock(&replier->lock);
	eventfd_write(replier->ready_fd, 1);
}

static bool take_turn(struct replier *replier, bool is_live)
{
	const char *refusal = NULL;
	struct job *job = start_next_job(replier, is_live, clock_now_ns(), &refusal);

	if (job)
		do_job(replier, job, refusal);
	return job;
}

static bool is_stopping(struct replier *replier)
{
	pthread_mutex_lock(&replier->lock);

	bool is_so = replier->is_stopping;

	pthread_mutex_unlock(&replier->lock);
	return is_so;
}

static void *run_intake(void *argument)
{
	struct lane *lane = argument;
	struct replier *replier = lane->replier;
	struct pollfd watched[] = { { lane->wake_fd, POLLIN, 0 },
				    { history_fd(replier->history), POLLIN, 0 } };

	pthread_setname_np(pthread_self(), "dwell-intake");
	while (!is_stopping(replier)) {
		history_update(replier->history);
		eventfd_write(replier->lanes[LANE_LIVE].wake_fd, 1);
		ppoll(watched, COUNT_OF(watched), NULL, NULL);
	}
	return NULL;
}

static void *run(void *argument)
{
	struct lane *lane = argument;
	struct replier *replier = lane->replier;
	bool is_live = lane == &replier->lanes[LANE_LIVE];
	struct pollfd watched = { lane->wake_fd, POLLIN, 0 };
	struct timespec timeout = clock_timespec(replier->patience_ns / 4);

	pthread_setname_np(pthread_self(), is_live ? "dwell-render" : "dwell-past");
	for (eventfd_t wakes; !is_stopping(replier); eventfd_read(lane->wake_fd, &wakes)) {
		bool has_worked = false;

		while (take_turn(replier, is_live))
			has_worked = true;
		if (has_worked)
			malloc_trim(0);
		ppoll(&watched, 1, is_live ? &timeout : NULL, NULL);
	}
	return NULL;
}

int replier_new(struct history *history, uint64_t patience_ns, size_t max_reply_bytes,
		struct replier **out)
{
	struct replier *replier = xcalloc(1, sizeof(*replier));

	*replier = (struct replier){ .history = history,
				     .patience_ns = patience_ns,
				     .max_reply_bytes = max_reply_bytes,
				     .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .lock = PTHREAD_MUTEX_INITIALIZER };

	int error = replier->ready_fd < 0 ? errno : 0;

	for (struct lane *lane = replier->lanes; lane < replier->lanes + LANES; lane++) {
		*lane = (struct lane){ replier, .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
		if (lane->wake_fd < 0)
			error = errno;
		error = error
				?: pthread_create(&lane->thread, NULL,
						  lane == &replier->lanes[LANE_INTAKE] ? run_intake
										       : run,
						  lane);
		lane->has_thread = !error;
	}
	if (error) {
		replier_free(replier);
		return -error;
	}
	*out = replier;
	return 0;
}

void replier_free(struct replier *replier)
{
	if (!replier)
		return;
	pthread_mutex_lock(&replier->lock);
	replier->is_stopping = true;
	pthread_mutex_unlock(&replier->lock);
	for (struct lane *lane = replier->lanes; lane < replier->lanes + LANES; lane++) {
		if (lane->has_thread) {
			eventfd_write(lane->wake_fd, 1);
			pthread_join(lane->thread, NULL);
		}
	}
	/* Lanes wake each other to the last. */
	for (struct lane *lane = replier->lanes; lane < replier->lanes + LANES; lane++)
		fd_close(&lane->wake_fd);
	while (replier->jobs.count)
		remove_job(replier, replier->jobs.items[0]);
	array_free(&replier->jobs);
	fd_close(&replier->ready_fd);
	free(replier);
}

int replier_submit(struct replier *replier, replier_answer_fn *answer, struct query *query,
		   void *client)
{
	int r = -EBUSY;

	pthread_mutex_lock(&replier->lock);
	if (replier->jobs.count < REPLIER_MAX_WAITING) {
		struct job job = { .client = client, .answer = answer, .query = *query };

		job.query.max_bytes = replier->max_reply_bytes;
		if (!query->capture)
			job.hold = history_hold(replier->history, query_latest_span(query),
						query_needed_labels(query));
		array_push(&replier->jobs, xmemdup(&job, sizeof(job)));
		*query = (struct query){ 0 };
		r = 0;
	}
	pthread_mutex_unlock(&replier->lock);
	replier_wake(replier);
	return r;
}

void replier_wake(struct replier *replier)
{
	eventfd_write(replier->lanes[LANE_LIVE].wake_fd, 1);
}

void replier_cancel(struct replier *replier, const void *client)
{
	pthread_mutex_lock(&replier->lock);
	for (size_t i = 0; i < replier->jobs.count; i++) {
		struct job *job = replier->jobs.items[i];

		if (job->client != client)
			continue;
		replier->stats.abandoned++;
		job->client = NULL;
		if (!job->is_running)
			remove_job(replier, job);
		break;
	}
	pthread_mutex_unlock(&replier->lock);
}

int replier_fd(const struct replier *replier)
{
	return replier->ready_fd;
}

void *replier_take(struct replier *replier, struct reply *reply)
{
	void *client = NULL;
	eventfd_t count;

	eventfd_read(replier->ready_fd, &count);
	pthread_mutex_lock(&replier->lock);
	for (size_t i = 0; i < replier->jobs.count && !client; i++) {
		struct job *job = replier->jobs.items[i];

		if (!job->is_ready)
			continue;
		client = job->client;
		*reply = job->reply;
		job->reply = (struct reply){ 0 };
		remove_job(replier, job);
	}
	pthread_mutex_unlock(&replier->lock);
	return client;
}

void replier_get_stats(struct replier *replier, struct replier_stats *stats)
{
	pthread_mutex_lock(&replier->lock);
	*stats = replier->stats;
	stats->waiting = replier->jobs.count;
	pthread_mutex_unlock(&replier->lock);
}
