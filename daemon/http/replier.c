#include "http/replier.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "render/comments.h"

/* Some proxies refuse a reply whose headers take more than 4 KB. */
enum {
	MAX_COMMENT_HEADER_BYTES = 2048
};

struct job {
	void *client; /* NULL once it is cancelled while being rendered */
	struct query query;
	const struct history_hold *hold; /* NULL once the reply is ready */
	struct reply reply;
};

struct replier {
	struct history *history;
	uint64_t patience_ns;
	int ready_fd, stop_fd;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	ARRAY(struct job *) jobs; /* oldest first */
	struct job *current;      /* the thread is working on it without the lock */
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

static void add_comment_headers(struct reply *reply, const struct profile *profile)
{
	size_t count, size = 0;
	const uint32_t *comments = profile_get_comments(profile, &count);

	for (size_t i = 0; i < count; i++) {
		const char *comment = profile_get_string(profile, comments[i]);

		if (size + strlen(comment) <= MAX_COMMENT_HEADER_BYTES) {
			size += strlen(comment);
			reply_add_header(reply, "Dwell-Comment", comment);
		}
	}
}

static void render(const struct history *history, struct job *job)
{
	const struct selection *selection = &job->query.selection;
	const struct format *format = job->query.format;
	struct reply *reply = &job->reply;
	scoped(profile) *profile = history_select(history, job->hold, selection);

	comments_add(profile, selection);

	int r = format->render(&(struct rendering){ .profile = profile, .type = selection->type },
			       &reply->body);

	if (r < 0) {
		reply_refuse(reply, MHD_HTTP_INTERNAL_SERVER_ERROR, "Cannot write %s: %s.",
			     format->name, strerror(-r));
		return;
	}
	reply->status = MHD_HTTP_OK;
	reply->content_type = format->content_type;
	if (!format->has_comments)
		add_comment_headers(reply, profile);
	if (format->is_download) {
		auto_free char *value = xasprintf("attachment; filename=\"dwell-%s%s\"",
						  selection->type->name, format->extensions[0]);

		reply_add_header(reply, MHD_HTTP_HEADER_CONTENT_DISPOSITION, value);
	}
}

/* @now_ns is from before the history's update, so a slow update makes no window look late. */
static struct job *start_next_job(struct replier *replier, uint64_t now_ns)
{
	struct job *next = NULL;

	pthread_mutex_lock(&replier->lock);
	for (size_t i = 0; i < replier->jobs.count && !next && !replier->is_stopping; i++) {
		const struct history_hold *hold = replier->jobs.items[i]->hold;

		if (hold && (history_covers(replier->history, hold) ||
			     now_ns > hold->to_ns + replier->patience_ns))
			next = replier->jobs.items[i];
	}
	replier->current = next;
	pthread_mutex_unlock(&replier->lock);
	return next;
}

static void do_job(struct replier *replier, struct job *job)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	bool is_covered = history_covers(replier->history, job->hold);

	if (is_covered)
		render(replier->history, job);
	else
		reply_refuse(
			&job->reply, MHD_HTTP_SERVICE_UNAVAILABLE,
			"Collection has stalled, so the profile never ended; /healthz says why.");

	pthread_mutex_lock(&replier->lock);
	replier->stats.rendered += is_covered;
	replier->stats.render_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	replier->current = NULL;
	history_release(replier->history, take_ptr(job->hold));
	if (!job->client)
		remove_job(replier, job);
	pthread_mutex_unlock(&replier->lock);
	eventfd_write(replier->ready_fd, 1);
}

/* Windows keep coming during a queue of renders, so each turn takes them in first. */
static bool take_turn(struct replier *replier)
{
	uint64_t now_ns = clock_now_ns();

	history_update(replier->history);

	struct job *job = start_next_job(replier, now_ns);

	if (job)
		do_job(replier, job);
	return job;
}

static void *run(void *argument)
{
	struct replier *replier = argument;
	struct pollfd watched[] = { { replier->stop_fd, POLLIN, 0 },
				    { history_fd(replier->history), POLLIN, 0 } };
	struct timespec timeout = clock_timespec(replier->patience_ns / 4);

	pthread_setname_np(pthread_self(), "dwell-render");
	while (!watched[0].revents) {
		bool has_worked = false;

		while (take_turn(replier))
			has_worked = true;
		if (has_worked)
			malloc_trim(0);
		ppoll(watched, COUNT_OF(watched), &timeout, NULL);
	}
	return NULL;
}

int replier_new(struct history *history, uint64_t patience_ns, struct replier **out)
{
	struct replier *replier = xcalloc(1, sizeof(*replier));
	int error;

	*replier = (struct replier){ .history = history,
				     .patience_ns = patience_ns,
				     .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .stop_fd = eventfd(0, EFD_CLOEXEC),
				     .lock = PTHREAD_MUTEX_INITIALIZER };
	if (replier->ready_fd < 0 || replier->stop_fd < 0)
		error = errno;
	else
		error = pthread_create(&replier->thread, NULL, run, replier);
	if (error) {
		replier_free(replier);
		return -error;
	}
	replier->has_thread = true;
	*out = replier;
	return 0;
}

void replier_free(struct replier *replier)
{
	if (!replier)
		return;
	if (replier->has_thread) {
		pthread_mutex_lock(&replier->lock);
		replier->is_stopping = true;
		pthread_mutex_unlock(&replier->lock);
		eventfd_write(replier->stop_fd, 1);
		pthread_join(replier->thread, NULL);
	}
	while (replier->jobs.count)
		remove_job(replier, replier->jobs.items[0]);
	array_free(&replier->jobs);
	fd_close(&replier->ready_fd);
	fd_close(&replier->stop_fd);
	free(replier);
}

int replier_submit(struct replier *replier, struct query *query, void *client)
{
	int r = -EBUSY;

	pthread_mutex_lock(&replier->lock);
	if (replier->jobs.count < REPLIER_MAX_WAITING) {
		struct job job = { .client = client, .query = *query };

		job.hold = history_hold(replier->history, clock_now_ns(), query->span.next_ns,
					selection_filtered_labels(&query->selection));
		array_push(&replier->jobs, xmemdup(&job, sizeof(job)));
		*query = (struct query){ 0 };
		r = 0;
	}
	pthread_mutex_unlock(&replier->lock);
	return r;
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
		if (job != replier->current)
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

		if (job->hold)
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
