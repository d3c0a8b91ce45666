#include "server/http/replier.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/interrupt.h"
#include "base/thread.h"
#include "link/captures.h"
#include "server/http/turns.h"

enum {
	LANE_LIVE,
	LANE_PAST,
	LANES,
	WORKERS = 2 * LANES, /* a main and an express thread for each */
};

struct job {
	struct turn turn; /* first, so that the list of turns is that of jobs */
	struct replier *replier;
	void *client; /* NULL once it is cancelled while being answered */
	replier_answer_fn *answer;
	struct query query;
	const struct history_hold *hold; /* NULL for a capture or files, and once it is done */
	uint64_t queued_ns;
	struct reply reply;
};

struct worker {
	struct replier *replier;
	int lane;
	bool is_express;
};

struct replier {
	struct history *history;
	uint64_t patience_ns;
	size_t max_reply_bytes;
	int ready_fd, stop_fd;
	struct worker workers[WORKERS];
	struct named_thread intake_thread, worker_threads[WORKERS];

	pthread_mutex_t lock;
	pthread_cond_t has_work;
	turn_list turns;
	bool is_stopping;
	struct replier_stats stats;
};

static struct job *job_of(struct turn *turn)
{
	return (struct job *)turn;
}

static void remove_job(struct replier *replier, struct job *job)
{
	size_t index = 0;

	while (replier->turns.items[index] != &job->turn)
		index++;
	array_remove(&replier->turns, index, 1);
	if (job->hold)
		history_release(replier->history, job->hold);
	query_clear(&job->query);
	reply_clear(&job->reply);
	free(job);
}

static void finish_job(struct replier *replier, struct job *job)
{
	job->turn.state = TURN_DONE;
	if (job->hold)
		history_release(replier->history, take_ptr(job->hold));
	eventfd_write(replier->ready_fd, 1);
}

static void refuse_job(struct replier *replier, struct job *job, const char *sentence)
{
	reply_refuse(&job->reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", sentence);
	finish_job(replier, job);
}

static int choose_lane(const struct replier *replier, const struct job *job)
{
	const struct query *query = &job->query;

	if (query->reads_files)
		return LANE_PAST;
	if (query->capture)
		return LANE_LIVE;
	if (history_needs_store(replier->history, job->hold) || query->base_span.from_unix_ns ||
	    query_latest_span(query) != &query->span)
		return LANE_PAST;
	return LANE_LIVE;
}

static bool has_its_data(const struct replier *replier, const struct job *job)
{
	if (job->query.reads_files)
		return true;
	if (job->query.capture)
		return capture_get_state(job->query.capture) == CAPTURE_ENDED;
	return history_covers(replier->history, job->hold);
}

static void refuse_if_late(struct replier *replier, struct job *job, uint64_t now_ns)
{
	const struct capture *capture = job->query.capture;
	const char *sentence;
	uint64_t due_ns;

	if (job->turn.state == TURN_QUEUED) {
		due_ns = job->queued_ns;
		sentence = job->turn.lane == LANE_LIVE
				   ? "Slow queries keep dwell busy; try again later."
				   : "The history is busy or its disk is stuck; try again later. "
				     "Profiles of the coming seconds still work.";
	} else if (capture) {
		due_ns = capture_get_due_ns(capture);
		sentence =
			"The capture has not ended; a probed process or its file system may be stuck.";
	} else {
		due_ns = job->hold->due_ns;
		sentence = "Collection has stalled, so the profile never ended; /healthz says why.";
	}
	if (now_ns > due_ns + replier->patience_ns)
		refuse_job(replier, job, sentence);
}

/* Queues the jobs whose data has come, and refuses those that have waited too long. */
static void review_jobs(struct replier *replier)
{
	uint64_t now_ns = clock_now_ns();

	array_foreach(turn, &replier->turns) {
		struct job *job = job_of(*turn);

		if (job->turn.state == TURN_PENDING && has_its_data(replier, job)) {
			job->turn.state = TURN_QUEUED;
			job->queued_ns = now_ns;
			pthread_cond_broadcast(&replier->has_work);
		}
		if (job->turn.state == TURN_PENDING || job->turn.state == TURN_QUEUED)
			refuse_if_late(replier, job, now_ns);
	}
}

static bool must_stop(void *context)
{
	const struct job *job = context;
	struct replier *replier = job->replier;

	pthread_mutex_lock(&replier->lock);

	bool is_so = !job->client || replier->is_stopping ||
		     turns_must_yield(&replier->turns, &job->turn, clock_now_ns());

	pthread_mutex_unlock(&replier->lock);
	return is_so;
}

/* Runs without the lock. Returns false if it was interrupted, and then leaves no reply. */
static bool answer_job(struct replier *replier, struct job *job)
{
	const struct capture *capture = job->query.capture;
	const struct capture_outcome *outcome = capture ? capture_get_outcome(capture) : NULL;

	if (outcome && outcome->error) {
		reply_refuse(&job->reply,
			     outcome->error == -EINVAL ? MHD_HTTP_BAD_REQUEST
						       : MHD_HTTP_INTERNAL_SERVER_ERROR,
			     "%s", outcome->problem.data);
		return true;
	}
	interrupt_begin(must_stop, job);
	job->answer(replier->history, job->hold, &job->query, &job->reply);
	if (!interrupt_end())
		return true;
	reply_clear(&job->reply);
	return false;
}

/* Called with the lock, which it gives up meanwhile. Returns false if there was nothing to do. */
static bool take_turn(const struct worker *worker)
{
	struct replier *replier = worker->replier;
	struct job *job = job_of(turns_start_next(&replier->turns, worker->lane, worker->is_express,
						  clock_now_ns()));

	if (!job)
		return false;
	/* What else is queued is now the express thread's. */
	pthread_cond_broadcast(&replier->has_work);
	pthread_mutex_unlock(&replier->lock);

	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	bool is_answered = answer_job(replier, job);

	pthread_mutex_lock(&replier->lock);
	replier->stats.rendered += is_answered;
	replier->stats.render_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	if (!job->client) {
		remove_job(replier, job);
	} else if (is_answered) {
		finish_job(replier, job);
	} else {
		turns_requeue(&job->turn, clock_now_ns());
		pthread_cond_broadcast(&replier->has_work);
	}
	return true;
}

static void run_worker(void *argument)
{
	const struct worker *worker = argument;
	struct replier *replier = worker->replier;
	bool has_worked = false;

	pthread_mutex_lock(&replier->lock);
	while (!replier->is_stopping) {
		if (take_turn(worker)) {
			has_worked = true;
		} else if (has_worked) {
			has_worked = false;
			pthread_mutex_unlock(&replier->lock);
			malloc_trim(0);
			pthread_mutex_lock(&replier->lock);
		} else {
			pthread_cond_wait(&replier->has_work, &replier->lock);
		}
	}
	pthread_mutex_unlock(&replier->lock);
}

/* It answers nothing, so windows reach the disk however long the workers take. */
static void run_intake(void *argument)
{
	struct replier *replier = argument;
	struct pollfd watched[] = { { replier->stop_fd, POLLIN, 0 },
				    { history_fd(replier->history), POLLIN, 0 } };
	struct timespec timeout = clock_timespec(replier->patience_ns / 4);

	while (!watched[0].revents) {
		history_update(replier->history);
		replier_wake(replier);
		ppoll(watched, COUNT_OF(watched), &timeout, NULL);
	}
}

static int start_threads(struct replier *replier)
{
	if (replier->ready_fd < 0 || replier->stop_fd < 0)
		return -errno;

	int r = thread_start(&replier->intake_thread, "dwell-intake", run_intake, replier);

	for (int i = 0; i < WORKERS && r == 0; i++) {
		replier->workers[i] =
			(struct worker){ replier, i % LANES, .is_express = i >= LANES };
		r = thread_start(&replier->worker_threads[i],
				 i % LANES == LANE_LIVE ? "dwell-render" : "dwell-past", run_worker,
				 &replier->workers[i]);
	}
	return r;
}

int replier_new(struct history *history, uint64_t patience_ns, size_t max_reply_bytes,
		struct replier **out)
{
	struct replier *replier = xcalloc(1, sizeof(*replier));

	*replier = (struct replier){ .history = history,
				     .patience_ns = patience_ns,
				     .max_reply_bytes = max_reply_bytes,
				     .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .has_work = PTHREAD_COND_INITIALIZER };

	int r = start_threads(replier);

	if (r < 0) {
		replier_free(replier);
		return r;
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
	pthread_cond_broadcast(&replier->has_work);
	pthread_mutex_unlock(&replier->lock);
	eventfd_write(replier->stop_fd, 1);
	thread_join(&replier->intake_thread);
	for (int i = 0; i < WORKERS; i++)
		thread_join(&replier->worker_threads[i]);
	while (replier->turns.count)
		remove_job(replier, job_of(replier->turns.items[0]));
	array_free(&replier->turns);
	fd_close(&replier->ready_fd);
	fd_close(&replier->stop_fd);
	free(replier);
}

static bool make_room(struct replier *replier, uint64_t peer_id)
{
	if (turns_count_open(&replier->turns) < REPLIER_MAX_WAITING)
		return true;

	struct job *displaced = job_of(turns_choose_displaced(&replier->turns, peer_id));

	if (!displaced)
		return false;
	replier->stats.displaced++;
	replier_refuse_for_room(&displaced->reply);
	finish_job(replier, displaced);
	return true;
}

void replier_refuse_for_room(struct reply *reply)
{
	reply_refuse(reply, MHD_HTTP_SERVICE_UNAVAILABLE,
		     "%d requests are waiting, which is the limit; try again later.",
		     REPLIER_MAX_WAITING);
	reply_add_header(reply, MHD_HTTP_HEADER_RETRY_AFTER, "10");
}

int replier_submit(struct replier *replier, replier_answer_fn *answer, struct query *query,
		   void *client, uint64_t peer_id)
{
	pthread_mutex_lock(&replier->lock);

	bool has_room = make_room(replier, peer_id);

	if (has_room) {
		struct job *job = xcalloc(1, sizeof(*job));

		*job = (struct job){ .turn.peer_id = peer_id,
				     .replier = replier,
				     .client = client,
				     .answer = answer,
				     .query = *query };
		job->query.max_bytes = replier->max_reply_bytes;
		if (!query->capture && !query->reads_files)
			job->hold = history_hold(replier->history, query_latest_span(query),
						 query_needed_labels(query));
		job->turn.lane = choose_lane(replier, job);
		turns_add(&replier->turns, &job->turn);
		*query = (struct query){ 0 };
		review_jobs(replier);
	}
	pthread_mutex_unlock(&replier->lock);
	return has_room ? 0 : -EBUSY;
}

void replier_wake(struct replier *replier)
{
	pthread_mutex_lock(&replier->lock);
	review_jobs(replier);
	pthread_mutex_unlock(&replier->lock);
}

void replier_cancel(struct replier *replier, const void *client)
{
	pthread_mutex_lock(&replier->lock);
	array_foreach(turn, &replier->turns) {
		struct job *job = job_of(*turn);

		if (job->client != client)
			continue;
		replier->stats.abandoned++;
		job->client = NULL;
		if (job->turn.state != TURN_RUNNING)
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
	array_foreach(turn, &replier->turns) {
		struct job *job = job_of(*turn);

		if (job->turn.state != TURN_DONE)
			continue;
		client = job->client;
		*reply = job->reply;
		job->reply = (struct reply){ 0 };
		remove_job(replier, job);
		break;
	}
	pthread_mutex_unlock(&replier->lock);
	return client;
}

void replier_get_stats(struct replier *replier, struct replier_stats *stats)
{
	pthread_mutex_lock(&replier->lock);
	*stats = replier->stats;
	stats->waiting = replier->turns.count;
	pthread_mutex_unlock(&replier->lock);
}
