#include "collector/probe/prober.h"

#include <errno.h>
#include <malloc.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/thread.h"

struct prober {
	struct probing probing; /* first, so that it leads here */
	struct capture_means means;
	capture_news_fn *tell;
	void *context;

	pthread_mutex_t lock; /* also guards each capture's state and verdict */
	pthread_cond_t changed;
	struct captures_stats stats;
	ARRAY(struct running_capture *) list; /* those that have a thread */
};

struct running_capture {
	struct capture_run run; /* first, so that it leads here */
	struct prober *prober;
	struct probe_request request;
	enum capture_state state;
	enum capture_verdict verdict;
};

static void running_capture_free(struct running_capture *capture)
{
	probe_request_clear_copy(&capture->request);
	targets_clear(&capture->run.targets);
	free(capture);
}

/* The statistics change first, so that whoever hears of an end can start the next capture. */
static void enter_state(struct running_capture *capture, enum capture_state state,
			struct capture_outcome outcome)
{
	struct prober *prober = capture->prober;

	pthread_mutex_lock(&prober->lock);
	prober->stats.probing += (state == CAPTURE_PROBING) - (capture->state == CAPTURE_PROBING);
	if (state == CAPTURE_ENDED) {
		prober->stats.over_budget += capture->run.is_over_budget;
		prober->stats.running--;
	}
	capture->state = state;
	pthread_mutex_unlock(&prober->lock);
	prober->tell(prober->context, (struct capture_news){ capture->run.id, state, outcome });
}

static enum capture_verdict pause_run(struct capture_run *run, enum capture_state state,
				      uint64_t until_ns)
{
	struct running_capture *capture = (struct running_capture *)run;
	struct prober *prober = capture->prober;
	struct timespec until = clock_timespec(until_ns);

	if (state != capture->state)
		enter_state(capture, state, (struct capture_outcome){ 0 });
	pthread_mutex_lock(&prober->lock);
	while (capture->verdict == CAPTURE_GO_ON &&
	       pthread_cond_clockwait(&prober->changed, &prober->lock, CLOCK_MONOTONIC, &until) ==
		       0)
		continue;

	enum capture_verdict verdict = capture->verdict;

	pthread_mutex_unlock(&prober->lock);
	return verdict;
}

/* Leaves no file open, which would hold up an unmount. */
static struct capture_outcome take_outcome(struct capture_run *run, int error)
{
	struct targets *targets = &run->targets;
	struct capture_outcome outcome = {
		.error = error,
		.problem = run->problem,
		.profile = take_ptr(run->profile),
		.functions = probed_functions_copy(&targets->functions),
		.is_untimed = targets->functions.list.count && !targets_are_timed(targets),
	};

	run->problem = (struct buffer){ 0 };
	targets_clear(targets);
	return outcome;
}

static void run(void *argument)
{
	struct running_capture *capture = argument;
	struct prober *prober = capture->prober;
	struct capture_outcome outcome = take_outcome(&capture->run, capture_run(&capture->run));
	size_t index = 0;

	malloc_trim(0);
	enter_state(capture, CAPTURE_ENDED, outcome);

	pthread_mutex_lock(&prober->lock);
	while (prober->list.items[index] != capture)
		index++;
	array_remove(&prober->list, index, 1);
	running_capture_free(capture);
	pthread_cond_broadcast(&prober->changed);
	pthread_mutex_unlock(&prober->lock);
}

static int start(struct probing *probing, const struct capture_options *options, uint64_t *id)
{
	struct prober *prober = (struct prober *)probing;
	struct running_capture *capture = xcalloc(1, sizeof(*capture));
	int r = -EBUSY;

	*capture = (struct running_capture){
		.run = { .means = &prober->means, .options = *options, .pause = pause_run },
		.prober = prober,
		.request = probe_request_copy(options->request),
	};
	capture->run.options.request = &capture->request;

	pthread_mutex_lock(&prober->lock);
	capture->run.id = prober->stats.started + 1;
	if (prober->stats.running < CAPTURE_MAX_RUNNING)
		r = thread_start(NULL, "dwell-capture", run, capture);
	if (r == 0) {
		prober->stats.running++;
		*id = ++prober->stats.started;
		array_push(&prober->list, capture);
	} else {
		running_capture_free(capture);
	}
	pthread_mutex_unlock(&prober->lock);
	return r;
}

static void end(struct probing *probing, uint64_t id, enum capture_verdict verdict)
{
	struct prober *prober = (struct prober *)probing;

	pthread_mutex_lock(&prober->lock);
	array_foreach(capture, &prober->list)
		if ((*capture)->run.id == id)
			(*capture)->verdict = MAX((*capture)->verdict, verdict);
	pthread_cond_broadcast(&prober->changed);
	pthread_mutex_unlock(&prober->lock);
}

struct prober *prober_new(const struct capture_means *means, capture_news_fn *tell, void *context)
{
	struct prober prober = { .probing = { start, end },
				 .means = *means,
				 .tell = tell,
				 .context = context,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };

	return xmemdup(&prober, sizeof(prober));
}

void prober_free(struct prober *prober)
{
	if (!prober)
		return;
	pthread_mutex_lock(&prober->lock);
	array_foreach(capture, &prober->list)
		(*capture)->verdict = CAPTURE_ABANDON;
	pthread_cond_broadcast(&prober->changed);
	while (prober->list.count)
		pthread_cond_wait(&prober->changed, &prober->lock);
	pthread_mutex_unlock(&prober->lock);
	array_free(&prober->list);
	free(prober);
}

struct probing *prober_as_probing(struct prober *prober)
{
	return &prober->probing;
}

void prober_get_stats(struct prober *prober, struct captures_stats *stats)
{
	pthread_mutex_lock(&prober->lock);
	*stats = prober->stats;
	pthread_mutex_unlock(&prober->lock);
}
