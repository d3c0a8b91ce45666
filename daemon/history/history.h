/* Closed windows, kept in memory for as long as a request holds them.
 *
 * The collector publishes and requests hold from any thread; neither ever waits for a merge. All
 * work on windows is done by one reading thread. */
#pragma once

#include "collect/schedule.h"
#include "profile/selection.h"

struct history;

/* The span between two cuts, whose windows are kept. */
struct history_hold {
	uint64_t from_ns, to_ns;
	uint32_t needed_labels; /* LABEL_BIT()s that are the last to be shed */
};

/* Past @limit_bytes, windows lose detail but no weight. Returns 0 or -errno. */
int history_new(struct schedule *schedule, size_t limit_bytes, struct history **out);
/* All holds must have been released. */
void history_free(struct history *history);
DEFINE_CLEANUP(history)

/* Takes over the @window between two cuts. Windows come in order. */
void history_publish(struct history *history, struct profile *window, uint64_t from_ns,
		     uint64_t to_ns);

/* Books a cut at @start_ns and another @duration_ns later, and keeps what lies between them. */
const struct history_hold *history_hold(struct history *history, uint64_t start_ns,
					uint64_t duration_ns, uint32_t needed_labels);
/* Frees @hold and takes back its cuts. */
void history_release(struct history *history, const struct history_hold *hold);

struct history_stats {
	uint64_t windows, size_bytes;
	uint64_t sheddings; /* how often a window has lost detail */
};

/* As of the latest history_update(). */
void history_get_stats(struct history *history, struct history_stats *stats);

/* The reading thread's side. The descriptor is readable when history_update() has work. */
int history_fd(const struct history *history);
/* Takes in published windows, drops those that nobody holds and shrinks the rest. */
void history_update(struct history *history);
/* Whether the last window of @hold has been taken in. */
bool history_covers(const struct history *history, const struct history_hold *hold);
/* Returns a new profile with the selected samples of the windows of @hold. */
struct profile *history_select(const struct history *history, const struct history_hold *hold,
			       const struct selection *selection);
