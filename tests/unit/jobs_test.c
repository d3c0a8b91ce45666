#include "base/jobs.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>

#include "unit.h"

enum {
	JOBS = 500
};

struct counted {
	struct job job;
	struct jobs *resubmit_to;
	pthread_t ran_on;
	int runs, completions, result;
};

static int run(struct job *job)
{
	struct counted *counted = (struct counted *)job;

	counted->ran_on = pthread_self();
	return ++counted->runs;
}

static void done(struct job *job, int result)
{
	struct counted *counted = (struct counted *)job;

	counted->completions++;
	counted->result = result;
	if (counted->resubmit_to)
		jobs_submit(take_ptr(counted->resubmit_to), job);
}

static void each_job_runs_elsewhere_and_is_done_once(void **state)
{
	static struct counted all[JOBS];
	scoped(jobs) *jobs = NULL;

	(void)state;
	assert_int_equal(jobs_new("test", 3, &jobs), 0);
	for (int i = 0; i < JOBS; i++) {
		all[i].job = (struct job){ .run = run, .done = done };
		jobs_submit(jobs, &all[i].job);
	}

	struct pollfd watched = { jobs_fd(jobs), POLLIN, 0 };

	for (int i = 0; i < JOBS; i++) {
		while (!all[i].completions) {
			assert_int_equal(poll(&watched, 1, 60000), 1);
			jobs_finish(jobs_take(jobs));
		}
		assert_int_equal(all[i].completions, 1);
		assert_int_equal(all[i].result, 1);
		assert_false(pthread_equal(all[i].ran_on, pthread_self()));
	}
	assert_int_equal(poll(&watched, 1, 0), 0);
}

static void freeing_cancels_waiting_jobs_and_those_that_they_submit(void **state)
{
	struct counted counted = { .job = { .run = run, .done = done } };
	struct jobs *jobs = NULL;

	(void)state;
	assert_int_equal(jobs_new("test", 0, &jobs), 0);
	counted.resubmit_to = jobs;
	jobs_submit(jobs, &counted.job);
	jobs_free(jobs);
	assert_int_equal(counted.runs, 0);
	assert_int_equal(counted.completions, 2);
	assert_int_equal(counted.result, -ECANCELED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_job_runs_elsewhere_and_is_done_once),
		cmocka_unit_test(freeing_cancels_waiting_jobs_and_those_that_they_submit),
	};

	return cmocka_run_group_tests_name("jobs", tests, NULL, NULL);
}
