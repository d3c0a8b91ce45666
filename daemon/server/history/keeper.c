#include "server/history/keeper.h"

#include <malloc.h>

#include "base/thread.h"

struct keeper {
	struct keeper_options options;
	pthread_cond_t has_news;
	struct named_thread thread;
	bool has_windows, is_stopping;
};

/* After a failure it waits for the next window to try again. */
static void store_window(struct keeper *keeper)
{
	struct segment window;

	assert_on_thread(&keeper->thread);
	keeper->has_windows = false;
	if (!recent_lend(keeper->options.recent, &window))
		return;
	pthread_mutex_unlock(keeper->options.lock);

	bool is_stored = store_append(keeper->options.store, &window) == 0;

	if (is_stored)
		keeper->options.on_stored(keeper->options.context, window.to_ns);
	pthread_mutex_lock(keeper->options.lock);
	recent_take_back(keeper->options.recent, is_stored);
	keeper->has_windows |= is_stored;
}

static bool tidy(struct keeper *keeper)
{
	const segment_list *windows = &keeper->options.recent->segments;
	uint64_t in_memory_ns = windows->count ? windows->items->from_ns : INT64_MAX;

	pthread_mutex_unlock(keeper->options.lock);

	bool has_more = store_tidy(keeper->options.store, in_memory_ns);

	if (!has_more)
		malloc_trim(0);
	pthread_mutex_lock(keeper->options.lock);
	return has_more;
}

static void run(void *argument)
{
	struct keeper *keeper = argument;
	bool is_untidy = true;

	pthread_mutex_lock(keeper->options.lock);
	while (keeper->has_windows || !keeper->is_stopping) {
		if (keeper->has_windows) {
			store_window(keeper);
			is_untidy = true;
		} else if (is_untidy) {
			is_untidy = tidy(keeper);
		} else {
			pthread_cond_wait(&keeper->has_news, keeper->options.lock);
		}
	}
	pthread_mutex_unlock(keeper->options.lock);
}

int keeper_new(const struct keeper_options *options, struct keeper **out)
{
	auto_free struct keeper *keeper = xcalloc(1, sizeof(*keeper));

	*keeper = (struct keeper){ *options, .has_news = PTHREAD_COND_INITIALIZER };

	int r = thread_start(&keeper->thread, "dwell-store", run, keeper);

	if (r == 0)
		*out = take_ptr(keeper);
	return r;
}

void keeper_wake(struct keeper *keeper)
{
	keeper->has_windows = true;
	pthread_cond_signal(&keeper->has_news);
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(keeper->options.lock);
	keeper->is_stopping = true;
	keeper_wake(keeper);
	pthread_mutex_unlock(keeper->options.lock);
	thread_join(&keeper->thread);
	free(keeper);
}
