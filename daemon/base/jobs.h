/* Threads that do what may block, for an owner thread that must not. They call only run(). */
#pragma once

#include "base/alloc.h"

struct jobs;

/* The first member of a job's own struct. */
struct job {
	int (*run)(struct job *job);
	/* Called exactly once, by jobs_finish(), with what run() returned or else -ECANCELED. */
	void (*done)(struct job *job, int result);
	int result;
	struct job *next;
};

/* Returns 0 or -errno. */
int jobs_new(const char *name, unsigned thread_count, struct jobs **out);
/* Waits for the running jobs and cancels the others, also any that done() submits. */
void jobs_free(struct jobs *jobs);
DEFINE_CLEANUP(jobs)

void jobs_submit(struct jobs *jobs, struct job *job);
/* Readable when there are jobs to take. */
int jobs_fd(const struct jobs *jobs);
/* Returns the list of the jobs that have run by now, for jobs_finish(). */
struct job *jobs_take(struct jobs *jobs);
void jobs_finish(struct job *taken);
