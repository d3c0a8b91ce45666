#include "link/schedule.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"

#define IDLE_WINDOW_NS (10 * NS_PER_S)
#define MIN_SHARING_NS (100 * NS_PER_MS)
#define MAX_SHARING_NS (2 * NS_PER_S)
/* Cuts this many times their cost apart take a tenth of the collector's time. */
#define SHARING_PER_COST 10

struct cut {
	uint64_t due_ns;
	size_t bookings;
};

struct schedule {
	struct booker booker; /* first, so that it leads here */
	pthread_mutex_t lock;
	int event_fd;
	ARRAY(struct cut) cuts; /* earliest first, and all after latest_ns */
	uint64_t latest_ns;     /* the latest cut made, or else the start */
	bool has_made_cut;
	_Atomic uint64_t asked_ns;
	uint64_t cost_ns; /* a moving average */
};

static uint64_t book_for(struct booker *booker, uint64_t when_ns)
{
	return schedule_book((struct schedule *)booker, when_ns);
}

static void cancel_for(struct booker *booker, uint64_t due_ns)
{
	schedule_cancel((struct schedule *)booker, due_ns);
}

struct booker *schedule_as_booker(struct schedule *schedule)
{
	return &schedule->booker;
}

int schedule_new(struct schedule **out)
{
	struct schedule schedule = { .booker = { book_for, cancel_for },
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .latest_ns = clock_now_ns() };

	if (schedule.event_fd < 0)
		return -errno;
	*out = xmemdup(&schedule, sizeof(schedule));
	return 0;
}

void schedule_free(struct schedule *schedule)
{
	if (!schedule)
		return;
	fd_close(&schedule->event_fd);
	array_free(&schedule->cuts);
	free(schedule);
}

static uint64_t sharing_ns(const struct schedule *schedule)
{
	return MIN(MAX(schedule->cost_ns * SHARING_PER_COST, MIN_SHARING_NS), MAX_SHARING_NS);
}

static uint64_t distance_ns(uint64_t a_ns, uint64_t b_ns)
{
	return MAX(a_ns, b_ns) - MIN(a_ns, b_ns);
}

static int compare_cuts(const void *a, const void *b)
{
	return compare_numbers(((const struct cut *)a)->due_ns, ((const struct cut *)b)->due_ns);
}

static uint64_t book(struct schedule *schedule, uint64_t when_ns)
{
	uint64_t reach_ns = sharing_ns(schedule);
	struct cut *nearest = NULL;

	if (schedule->has_made_cut && when_ns <= schedule->latest_ns + reach_ns)
		return schedule->latest_ns;
	when_ns = MAX(when_ns, schedule->latest_ns + 1);
	array_foreach(cut, &schedule->cuts)
		if (distance_ns(cut->due_ns, when_ns) <= reach_ns) {
			reach_ns = distance_ns(cut->due_ns, when_ns);
			nearest = cut;
		}
	if (nearest) {
		nearest->bookings++;
		return nearest->due_ns;
	}
	array_push(&schedule->cuts, (struct cut){ when_ns, 1 });
	array_sort(&schedule->cuts, compare_cuts);
	return when_ns;
}

void schedule_note_request(struct schedule *schedule)
{
	schedule->asked_ns = clock_now_ns();
	eventfd_write(schedule->event_fd, 1);
}

uint64_t schedule_asked_ns(const struct schedule *schedule)
{
	return schedule->asked_ns;
}

uint64_t schedule_book(struct schedule *schedule, uint64_t when_ns)
{
	pthread_mutex_lock(&schedule->lock);

	uint64_t due_ns = book(schedule, when_ns);

	pthread_mutex_unlock(&schedule->lock);
	schedule_note_request(schedule);
	return due_ns;
}

void schedule_cancel(struct schedule *schedule, uint64_t due_ns)
{
	pthread_mutex_lock(&schedule->lock);
	for (size_t i = 0; i < schedule->cuts.count; i++) {
		struct cut *cut = &schedule->cuts.items[i];

		if (cut->due_ns == due_ns && --cut->bookings == 0) {
			array_remove(&schedule->cuts, i, 1);
			/* The cut that it stood in for can be earlier. */
			eventfd_write(schedule->event_fd, 1);
		}
	}
	pthread_mutex_unlock(&schedule->lock);
}

int schedule_fd(const struct schedule *schedule)
{
	return schedule->event_fd;
}

/* A booked cut that follows closely stands in for the one that would end an idle window. */
static uint64_t next_due_ns(const struct schedule *schedule)
{
	uint64_t idle_ns = schedule->latest_ns + IDLE_WINDOW_NS;
	const struct cut *first = schedule->cuts.count ? schedule->cuts.items : NULL;

	return first && first->due_ns <= idle_ns + sharing_ns(schedule) ? first->due_ns : idle_ns;
}

uint64_t schedule_next_ns(struct schedule *schedule)
{
	eventfd_t changes;

	pthread_mutex_lock(&schedule->lock);
	eventfd_read(schedule->event_fd, &changes);

	uint64_t due_ns = next_due_ns(schedule);

	pthread_mutex_unlock(&schedule->lock);
	return due_ns;
}

uint64_t schedule_take(struct schedule *schedule, uint64_t now_ns)
{
	uint64_t taken_ns = 0;

	pthread_mutex_lock(&schedule->lock);
	for (uint64_t due_ns; (due_ns = next_due_ns(schedule)) <= now_ns;) {
		if (schedule->cuts.count && schedule->cuts.items[0].due_ns == due_ns)
			array_remove(&schedule->cuts, 0, 1);
		taken_ns = schedule->latest_ns = due_ns;
		schedule->has_made_cut = true;
	}
	pthread_mutex_unlock(&schedule->lock);
	return taken_ns;
}

void schedule_report_cost(struct schedule *schedule, uint64_t cost_ns)
{
	pthread_mutex_lock(&schedule->lock);
	/* One slow cut, such as the first, should not blur the requests after it. */
	schedule->cost_ns = (7 * schedule->cost_ns + MIN(cost_ns, MAX_SHARING_NS / 4)) / 8;
	pthread_mutex_unlock(&schedule->lock);
}
