#include "base/jobs.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/thread.h"

struct queue {
	struct job *first, *last;
};

struct jobs {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct queue waiting, finished;
	bool is_stopping;
	int event_fd;
	unsigned thread_count;
	struct named_thread threads[];
};

static void queue_push(struct queue *queue, struct job *job)
{
	job->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = job;
	queue->last = job;
}

static void work(void *argument)
{
	struct jobs *jobs = argument;

	pthread_mutex_lock(&jobs->lock);
	while (!jobs->is_stopping) {
		struct job *job = jobs->waiting.first;

		if (!job) {
			pthread_cond_wait(&jobs->has_work, &jobs->lock);
			continue;
		}
		jobs->waiting.first = job->next;
		pthread_mutex_unlock(&jobs->lock);
		job->result = job->run(job);
		pthread_mutex_lock(&jobs->lock);
		if (!jobs->finished.first)
			eventfd_write(jobs->event_fd, 1);
		queue_push(&jobs->finished, job);
	}
	pthread_mutex_unlock(&jobs->lock);
}

int jobs_new(const char *name, unsigned thread_count, struct jobs **out)
{
	scoped(jobs) *jobs = xcalloc(1, sizeof(*jobs) + thread_count * sizeof(struct named_thread));

	*jobs = (struct jobs){ .lock = PTHREAD_MUTEX_INITIALIZER,
			       .has_work = PTHREAD_COND_INITIALIZER,
			       .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	if (jobs->event_fd < 0)
		return -errno;
	for (; jobs->thread_count < thread_count; jobs->thread_count++) {
		int r = thread_start(&jobs->threads[jobs->thread_count], name, work, jobs);

		if (r < 0)
			return r;
	}
	*out = take_ptr(jobs);
	return 0;
}

void jobs_free(struct jobs *jobs)
{
	if (!jobs)
		return;
	pthread_mutex_lock(&jobs->lock);
	jobs->is_stopping = true;
	pthread_cond_broadcast(&jobs->has_work);
	pthread_mutex_unlock(&jobs->lock);
	for (unsigned i = 0; i < jobs->thread_count; i++)
		thread_join(&jobs->threads[i]);
	jobs_finish(jobs_take(jobs));
	while (jobs->waiting.first)
		jobs_finish(take_ptr(jobs->waiting.first));
	fd_close(&jobs->event_fd);
	free(jobs);
}

void jobs_submit(struct jobs *jobs, struct job *job)
{
	assert(job->run && job->done);
	job->result = -ECANCELED;
	pthread_mutex_lock(&jobs->lock);
	queue_push(&jobs->waiting, job);
	pthread_mutex_unlock(&jobs->lock);
	pthread_cond_signal(&jobs->has_work);
}

int jobs_fd(const struct jobs *jobs)
{
	return jobs->event_fd;
}

struct job *jobs_take(struct jobs *jobs)
{
	eventfd_t ignored;

	pthread_mutex_lock(&jobs->lock);

	struct job *taken = take_ptr(jobs->finished.first);

	if (taken)
		eventfd_read(jobs->event_fd, &ignored);
	pthread_mutex_unlock(&jobs->lock);
	return taken;
}

void jobs_finish(struct job *taken)
{
	while (taken) {
		struct job *job = taken;

		taken = job->next;
		job->done(job, job->result);
	}
}
