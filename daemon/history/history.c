#include "history/history.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "history/segment.h"
#include "profile/merge.h"

typedef ARRAY(struct segment) segment_list;

struct history {
	struct schedule *schedule;
	size_t limit_bytes;
	int event_fd;

	pthread_mutex_t lock;
	segment_list published;
	ARRAY(struct history_hold *) holds;
	struct history_stats stats;

	/* The reading thread's own. */
	segment_list segments;
	ARRAY(struct history_hold) seen_holds;
	uint64_t covered_ns;
};

int history_new(struct schedule *schedule, size_t limit_bytes, struct history **out)
{
	struct history history = { .schedule = schedule,
				   .limit_bytes = limit_bytes,
				   .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				   .lock = PTHREAD_MUTEX_INITIALIZER };

	if (history.event_fd < 0)
		return -errno;
	*out = xmemdup(&history, sizeof(history));
	return 0;
}

static void free_segments(segment_list *segments)
{
	array_foreach(segment, segments)
		profile_free(segment->profile);
	array_free(segments);
}

void history_free(struct history *history)
{
	if (!history)
		return;
	free_segments(&history->published);
	free_segments(&history->segments);
	array_free(&history->holds);
	array_free(&history->seen_holds);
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

/* When cuts are shared widely, the end of a short span can fall on its own start. */
static uint64_t book_end(struct schedule *schedule, uint64_t from_ns, uint64_t duration_ns)
{
	for (;; duration_ns *= 2) {
		uint64_t to_ns = schedule_book(schedule, from_ns + duration_ns);

		if (to_ns > from_ns)
			return to_ns;
		schedule_cancel(schedule, to_ns);
	}
}

const struct history_hold *history_hold(struct history *history, uint64_t start_ns,
					uint64_t duration_ns, uint32_t needed_labels)
{
	struct history_hold *hold = xcalloc(1, sizeof(*hold));

	/* Booking under the lock keeps the first window from being dropped before it is held. */
	pthread_mutex_lock(&history->lock);
	hold->from_ns = schedule_book(history->schedule, start_ns);
	hold->to_ns = book_end(history->schedule, hold->from_ns, duration_ns);
	hold->needed_labels = needed_labels;
	array_push(&history->holds, hold);
	pthread_mutex_unlock(&history->lock);
	return hold;
}

void history_release(struct history *history, const struct history_hold *hold)
{
	size_t index = 0;

	schedule_cancel(history->schedule, hold->from_ns);
	schedule_cancel(history->schedule, hold->to_ns);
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
}

int history_fd(const struct history *history)
{
	return history->event_fd;
}

static bool is_held_by(const struct segment *segment, const struct history_hold *hold)
{
	return segment->to_ns > hold->from_ns && segment->from_ns < hold->to_ns;
}

/* A later hold starts at the latest cut or after it, so it needs none of the windows taken in. */
static void take_in(struct history *history)
{
	pthread_mutex_lock(&history->lock);
	array_foreach(segment, &history->published) {
		array_push(&history->segments, *segment);
		history->covered_ns = segment->to_ns;
	}
	history->published.count = 0;
	history->seen_holds.count = 0;
	array_foreach(hold, &history->holds)
		array_push(&history->seen_holds, **hold);
	pthread_mutex_unlock(&history->lock);
}

/* Returns whether anybody holds @segment, and notes which labels they need. */
static bool survey_holds(const struct history *history, struct segment *segment)
{
	bool is_held = false;

	segment->needed_labels = 0;
	array_foreach(hold, &history->seen_holds)
		if (is_held_by(segment, hold)) {
			is_held = true;
			segment->needed_labels |= hold->needed_labels;
		}
	return is_held;
}

static bool have_same_holds(const struct history *history, const struct segment *a,
			    const struct segment *b)
{
	array_foreach(hold, &history->seen_holds)
		if (is_held_by(a, hold) != is_held_by(b, hold))
			return false;
	return true;
}

/* Leaves one segment between each two boundaries of requests, however long they are. */
static void drop_and_merge(struct history *history)
{
	struct segment *segments = history->segments.items;
	size_t kept = 0;

	for (size_t i = 0; i < history->segments.count; i++)
		if (!survey_holds(history, &segments[i]))
			profile_free(segments[i].profile);
		else if (kept && have_same_holds(history, &segments[kept - 1], &segments[i]))
			segment_absorb(&segments[kept - 1], &segments[i]);
		else
			segments[kept++] = segments[i];
	history->segments.count = kept;
}

static size_t total_bytes(const struct history *history)
{
	size_t size = 0;

	array_foreach(segment, &history->segments)
		size += profile_size_bytes(segment->profile);
	return size;
}

/* Cheap detail goes everywhere before dearer detail goes anywhere; among equals, the largest. */
static bool sheds_before(const struct segment *a, const struct segment *b)
{
	if (a->steps_shed != b->steps_shed)
		return a->steps_shed < b->steps_shed;
	return profile_size_bytes(a->profile) > profile_size_bytes(b->profile);
}

/* Spares segments that are within an equal share of the limit. */
static bool shed_one_step(struct history *history)
{
	struct segment *chosen = NULL;

	array_foreach(segment, &history->segments)
		if (profile_size_bytes(segment->profile) * history->segments.count >
			    history->limit_bytes &&
		    segment_can_shed(segment) && (!chosen || sheds_before(segment, chosen)))
			chosen = segment;
	if (chosen)
		segment_shed(chosen);
	return chosen;
}

void history_update(struct history *history)
{
	uint64_t sheddings = 0;
	eventfd_t changes;

	eventfd_read(history->event_fd, &changes);
	take_in(history);
	drop_and_merge(history);
	while (total_bytes(history) > history->limit_bytes && shed_one_step(history))
		sheddings++;

	pthread_mutex_lock(&history->lock);
	history->stats.windows = history->segments.count;
	history->stats.size_bytes = total_bytes(history);
	history->stats.sheddings += sheddings;
	pthread_mutex_unlock(&history->lock);
}

bool history_covers(const struct history *history, const struct history_hold *hold)
{
	return history->covered_ns >= hold->to_ns;
}

struct profile *history_select(const struct history *history, const struct history_hold *hold,
			       const struct selection *selection)
{
	struct profile *profile = profile_new();

	array_foreach(segment, &history->segments)
		if (is_held_by(segment, hold))
			profile_merge(profile, segment->profile, selection);
	return profile;
}
