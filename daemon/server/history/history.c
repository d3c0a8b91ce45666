#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/memory.h"
#include "server/history/state.h"

#define REUSE_NS NS_PER_S
#define CUT_STEP_NS (50 * NS_PER_MS)
/* People copy the ends of a range from a reply, which rounds them. A window that overlaps a range
 * by less than this is its neighbour. */
#define SLIVER_NS (2 * NS_PER_MS)

/* The steady clock starts late enough for any past that can be asked about. */
uint64_t history_steady_ns(void)
{
	return (UINT64_C(1) << 62) + clock_read_ns(CLOCK_BOOTTIME);
}

static uint64_t steady_ahead_ns(void)
{
	uint64_t steady_ns = history_steady_ns();

	return steady_ns - clock_now_ns();
}

int history_new(struct booker *booker, size_t limit_bytes, struct history **out)
{
	struct history history = { .booker = booker,
				   .limit_bytes = limit_bytes,
				   .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				   .ahead_ns = steady_ahead_ns(),
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .memory_lock = PTHREAD_MUTEX_INITIALIZER };

	if (history.event_fd < 0)
		return -errno;
	history.origin_ns = clock_now_ns() + history.ahead_ns;
	*out = xmemdup(&history, sizeof(history));
	return 0;
}

void history_resume(struct history *history, const struct history_position *position,
		    history_stored_fn *on_stored, void *context)
{
	history->origin = *position;
	history->ahead_ns = position->ahead_ns ?: history->ahead_ns;
	history->origin_ns = position->stored_ns + history->ahead_ns;
	history->on_stored = on_stored;
	history->context = context;
}

/* Call where the store is written. */
static struct history_position position_at(struct history *history, uint64_t steady_ns)
{
	pthread_mutex_lock(&history->lock);

	uint64_t ahead_ns = history->ahead_ns;

	pthread_mutex_unlock(&history->lock);
	return (struct history_position){ steady_ns - ahead_ns, ahead_ns,
					  store_get_clock(history->store) };
}

static void tell_stored(void *context, uint64_t stored_ns)
{
	struct history *history = context;
	struct history_position position = position_at(history, stored_ns);

	if (history->on_stored)
		history->on_stored(history->context, &position);
}

int history_open_store(struct history *history, const char *directory, uint64_t retention_ns,
		       uint64_t max_disk_bytes)
{
	struct store_options options = {
		.directory = directory,
		.retention_ns = retention_ns,
		.max_disk_bytes = max_disk_bytes,
		.memory_bytes = history->limit_bytes / 2,
		.origin_ns = history->origin_ns,
		.origin_unix_ns = clock_to_unix_ns(history->origin_ns - history->ahead_ns),
		.clock = history->origin.clock,
	};
	int r = store_new(&options, &history->store);

	if (r < 0)
		return r;
	history->origin_ns = store_get_end_ns(history->store);
	history->origin = position_at(history, history->origin_ns);

	struct keeper_options keeper = { history->store, &history->recent, &history->memory_lock,
					 tell_stored, history };

	r = keeper_new(&keeper, &history->keeper);
	return r < 0 ? log_error(r, "cannot start the thread that stores the history: %m") : 0;
}

struct history_position history_get_origin(const struct history *history)
{
	return history->origin;
}

void history_await(struct history *history, uint64_t cut_ns, uint64_t until_ns)
{
	for (uint64_t now_ns = clock_now_ns();
	     history_covered_ns(history) < cut_ns && now_ns < until_ns; now_ns = clock_now_ns()) {
		/* Another thread may take the window in, and the descriptor's news with it. */
		struct timespec timeout = clock_timespec(MIN(until_ns - now_ns, 10 * NS_PER_MS));

		ppoll(&(struct pollfd){ history->event_fd, POLLIN, 0 }, 1, &timeout, NULL);
		history_update(history);
	}
}

void history_catch_up(struct history *history, uint64_t timeout_ns)
{
	uint64_t until_ns = clock_now_ns() + timeout_ns;
	const struct history_hold *hold = history_hold(history, &(struct time_span){ 0 }, 0);

	history_await(history, hold->to_ns, until_ns);
	history_release(history, hold);
}

void history_close_store(struct history *history)
{
	if (!history)
		return;
	keeper_free(take_ptr(history->keeper));
	store_free(take_ptr(history->store));
}

void history_free(struct history *history)
{
	if (!history)
		return;
	history_close_store(history);
	segments_free(&history->published);
	segments_free(&history->recent.segments);
	held_clear(&history->held);
	array_free(&history->holds);
	fd_close(&history->event_fd);
	free(history);
}

void history_publish(struct history *history, struct profile *window, uint64_t from_ns,
		     uint64_t to_ns)
{
	pthread_mutex_lock(&history->lock);
	array_push(&history->published,
		   (struct segment){ .profile = window, .from_ns = from_ns, .to_ns = to_ns });
	pthread_mutex_unlock(&history->lock);
	eventfd_write(history->event_fd, 1);
}

struct period history_period(const struct time_span *span, uint64_t now_ns)
{
	if (span->last_ns || !(span->from_unix_ns || span->to_unix_ns))
		return (struct period){ now_ns - MIN(now_ns, span->last_ns ?: 1), now_ns, false };

	uint64_t from_ns = span->from_unix_ns, to_ns = span->to_unix_ns ?: INT64_MAX;
	uint64_t sliver_ns = from_ns < to_ns ? MIN(SLIVER_NS, (to_ns - from_ns) / 4) : 0;

	return (struct period){ from_ns + sliver_ns, to_ns - sliver_ns, true };
}

static uint64_t book(struct history *history, uint64_t when_ns)
{
	return history->booker->book(history->booker, when_ns);
}

static void cancel(struct history *history, uint64_t due_ns)
{
	if (due_ns)
		history->booker->cancel(history->booker, due_ns);
}

/* The cut that a booking shares may be one whose window only an earlier history had in memory. */
static uint64_t book_own(struct history *history, uint64_t when_ns)
{
	for (;; when_ns += CUT_STEP_NS) {
		uint64_t due_ns = book(history, when_ns);

		if (!history->on_stored || due_ns > history->origin.stored_ns)
			return due_ns;
	}
}

/* When cuts are shared widely, the end of a short span can fall on its own start. */
static uint64_t book_end(struct history *history, uint64_t from_ns, uint64_t duration_ns)
{
	for (;; duration_ns *= 2) {
		uint64_t to_ns = book(history, from_ns + duration_ns);

		if (to_ns > from_ns)
			return to_ns;
		cancel(history, to_ns);
	}
}

/* Returns the cut that ends a span of the past, or 0 if it has ended already. */
static uint64_t book_past(struct history *history, uint64_t now_ns, const struct time_span *span)
{
	if (span->to_unix_ns && span->to_unix_ns <= history->covered_unix_ns + SLIVER_NS)
		return 0;

	bool is_until_now = !span->to_unix_ns || span->to_unix_ns > clock_to_unix_ns(now_ns);

	if (is_until_now && history->covered_ns) {
		/* A time long past gets the latest cut made, and books nothing. */
		uint64_t latest_ns = book(history, 0);

		if (now_ns < latest_ns + REUSE_NS)
			return latest_ns;
	}
	return book_own(history, now_ns);
}

const struct history_hold *history_hold_at(struct history *history, uint64_t now_ns,
					   const struct time_span *span, uint32_t needed_labels)
{
	struct history_hold *hold = xcalloc(1, sizeof(*hold));

	hold->asked = *span;
	hold->needed_labels = needed_labels;
	hold->is_instant = memcmp(span, &(struct time_span){ 0 }, sizeof(*span)) == 0;

	/* Booking under the lock keeps the first window from being dropped before it is held. */
	pthread_mutex_lock(&history->lock);
	if (span->next_ns) {
		hold->from_ns = book(history, now_ns);
		hold->to_ns = book_end(history, hold->from_ns, span->next_ns);
		hold->period = (struct period){ hold->from_ns + history->ahead_ns,
						hold->to_ns + history->ahead_ns, false };
	} else {
		hold->to_ns = hold->is_instant ? book_own(history, now_ns)
					       : book_past(history, now_ns, span);
		hold->period = history_period(span, hold->to_ns + history->ahead_ns);
	}
	hold->due_ns = MAX(hold->to_ns, now_ns);
	array_push(&history->holds, hold);
	pthread_mutex_unlock(&history->lock);
	return hold;
}

const struct history_hold *history_hold(struct history *history, const struct time_span *span,
					uint32_t needed_labels)
{
	return history_hold_at(history, clock_now_ns(), span, needed_labels);
}

void history_release(struct history *history, const struct history_hold *hold)
{
	size_t index = 0;

	cancel(history, hold->from_ns);
	cancel(history, hold->to_ns);
	pthread_mutex_lock(&history->lock);
	while (history->holds.items[index] != hold)
		index++;
	free(history->holds.items[index]);
	array_remove(&history->holds, index, 1);
	pthread_mutex_unlock(&history->lock);
	eventfd_write(history->event_fd, 1);
}

void history_get_stats(struct history *history, struct history_stats *stats)
{
	pthread_mutex_lock(&history->lock);
	*stats = history->stats;
	pthread_mutex_unlock(&history->lock);
	if (history->store)
		store_get_stats(history->store, &stats->store);
	stats->oldest_unix_ns = stats->store.oldest_unix_ns ?: stats->oldest_unix_ns;
}

int history_fd(const struct history *history)
{
	return history->event_fd;
}

/* A later hold starts at the latest cut or after it, so it needs none of the windows taken. */
static segment_list take_published(struct history *history)
{
	uint64_t ahead_ns = steady_ahead_ns();

	pthread_mutex_lock(&history->lock);

	segment_list windows = history->published;

	history->published = (segment_list){ 0 };
	history->held.holds.count = 0;
	array_foreach(hold, &history->holds)
		if ((*hold)->from_ns)
			array_push(&history->held.holds, **hold);
	if (ahead_ns > history->ahead_ns + NS_PER_S)
		history->ahead_ns = ahead_ns;
	pthread_mutex_unlock(&history->lock);
	return windows;
}

static void take_in(struct history *history, struct segment window)
{
	window.is_asked_for = held_add(&history->held, &window);
	window.to_ns += history->ahead_ns;
	window.from_ns =
		MIN(MAX(window.from_ns + history->ahead_ns, history->origin_ns), window.to_ns - 1);
	recent_add(&history->recent, window);
}

static void report(struct history *history, uint64_t covered_ns, uint64_t sheddings)
{
	const segment_list *recent = &history->recent.segments;
	struct history_stats *stats = &history->stats;

	pthread_mutex_lock(&history->lock);
	stats->windows = history->held.segments.count;
	stats->size_bytes = segments_size_bytes(&history->held.segments);
	stats->recent_bytes = segments_size_bytes(recent);
	stats->sheddings += sheddings;
	history->covered_ns = MAX(history->covered_ns, covered_ns);
	if (recent->count) {
		const struct profile_range *newest =
			profile_get_range(recent->items[recent->count - 1].profile);

		history->covered_unix_ns = newest->start_unix_ns + newest->duration_ns;
		stats->oldest_unix_ns = profile_get_range(recent->items->profile)->start_unix_ns;
	}
	pthread_mutex_unlock(&history->lock);
}

void history_update(struct history *history)
{
	uint64_t covered_ns = 0;
	eventfd_t changes;

	eventfd_read(history->event_fd, &changes);
	pthread_mutex_lock(&history->memory_lock);

	segment_list windows = take_published(history);

	held_tidy(&history->held);
	array_foreach(window, &windows) {
		take_in(history, *window);
		covered_ns = window->to_ns;
	}
	if (windows.count && history->keeper)
		keeper_wake(history->keeper);
	array_free(&windows);

	size_t allowed_bytes = memory_allowance(history->limit_bytes);

	report(history, covered_ns,
	       segments_shed(&history->held.segments, allowed_bytes) +
		       recent_tidy(&history->recent, allowed_bytes));
	pthread_mutex_unlock(&history->memory_lock);
}

uint64_t history_covered_ns(struct history *history)
{
	pthread_mutex_lock(&history->lock);

	uint64_t covered_ns = history->covered_ns;

	pthread_mutex_unlock(&history->lock);
	return covered_ns;
}

bool history_covers(struct history *history, const struct history_hold *hold)
{
	return history_covered_ns(history) >= hold->to_ns;
}

bool history_needs_store(const struct history *history, const struct history_hold *hold)
{
	return history->store && !hold->from_ns && !hold->is_instant;
}
