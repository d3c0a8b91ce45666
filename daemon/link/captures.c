#include "link/captures.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"

struct captures {
	struct probing *probing;
	int changed_fd;

	pthread_mutex_t lock;         /* also guards each capture's news and holds */
	ARRAY(struct capture *) list; /* oldest first */
};

struct capture {
	struct captures *captures;
	struct probe_request request;
	char *name;
	uint64_t due_ns;
	struct capture_news news; /* the latest */
	unsigned holds;
};

static void capture_free(struct capture *capture)
{
	probe_request_clear_copy(&capture->request);
	free(capture->name);
	capture_outcome_clear(&capture->news.outcome);
	free(capture);
}

/* Frees the captures that nobody holds, but for the latest with names that have ended well. */
static void forget_captures(struct captures *captures, size_t kept)
{
	for (size_t i = captures->list.count; i-- > 0;) {
		struct capture *capture = captures->list.items[i];
		const struct capture_news *news = &capture->news;

		if (capture->holds)
			continue;
		if (capture->name && news->state == CAPTURE_ENDED && !news->outcome.error && kept) {
			kept--;
			continue;
		}
		capture_free(capture);
		array_remove(&captures->list, i, 1);
	}
}

int captures_new(struct captures **out)
{
	struct captures captures = { .changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .lock = PTHREAD_MUTEX_INITIALIZER };

	if (captures.changed_fd < 0)
		return -errno;
	*out = xmemdup(&captures, sizeof(captures));
	return 0;
}

void captures_use(struct captures *captures, struct probing *probing)
{
	captures->probing = probing;
}

void captures_free(struct captures *captures)
{
	if (!captures)
		return;
	forget_captures(captures, 0);
	assert(!captures->list.count);
	array_free(&captures->list);
	fd_close(&captures->changed_fd);
	free(captures);
}

int captures_fd(const struct captures *captures)
{
	return captures->changed_fd;
}

void captures_take_news(struct captures *captures, struct capture_news news)
{
	struct capture *subject = NULL;

	pthread_mutex_lock(&captures->lock);
	array_foreach(capture, &captures->list)
		if ((*capture)->news.id == news.id)
			subject = *capture;
	if (subject)
		subject->news = news;
	else
		capture_outcome_clear(&news.outcome);
	pthread_mutex_unlock(&captures->lock);
	eventfd_write(captures->changed_fd, 1);
}

int capture_start(struct captures *captures, const struct capture_options *options,
		  const char *name, struct capture **out)
{
	struct capture *capture = xcalloc(1, sizeof(*capture));

	*capture = (struct capture){ .captures = captures,
				     .request = probe_request_copy(options->request),
				     .name = name ? xstrdup(name) : NULL,
				     .due_ns = clock_now_ns() + options->duration_ns,
				     .holds = 1 };

	/* Its first news waits for the lock, and so finds it in the list. */
	pthread_mutex_lock(&captures->lock);

	int r = captures->probing->start(captures->probing, options, &capture->news.id);

	if (r == 0)
		array_push(&captures->list, capture);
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
	array_foreach(capture, &captures->list)
		if ((*capture)->name && strcmp((*capture)->name, name) == 0)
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
	if (!capture->holds && capture->news.state != CAPTURE_ENDED)
		captures->probing->end(captures->probing, capture->news.id, CAPTURE_ABANDON);
	forget_captures(captures, CAPTURE_MAX_KEPT);
	pthread_mutex_unlock(&captures->lock);
}

void capture_stop(struct capture *capture)
{
	struct captures *captures = capture->captures;

	pthread_mutex_lock(&captures->lock);
	captures->probing->end(captures->probing, capture->news.id, CAPTURE_STOP);
	pthread_mutex_unlock(&captures->lock);
}

enum capture_state capture_get_state(struct capture *capture)
{
	pthread_mutex_lock(&capture->captures->lock);

	enum capture_state state = capture->news.state;

	pthread_mutex_unlock(&capture->captures->lock);
	return state;
}

uint64_t capture_get_due_ns(const struct capture *capture)
{
	return capture->due_ns;
}

const struct capture_outcome *capture_get_outcome(const struct capture *capture)
{
	assert(capture->news.state == CAPTURE_ENDED);
	return &capture->news.outcome;
}
