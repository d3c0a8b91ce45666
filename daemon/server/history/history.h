/* Closed windows: the newest in memory, and the rest in a store on disk if there is one.
 *
 * The collector publishes, and requests hold and read, from any thread. Only reading the past waits
 * for the disk. One thread must call history_update() whenever history_fd() is readable. */
#pragma once

#include "link/schedule.h"
#include "server/history/reading.h"
#include "server/history/time_span.h"
#include "server/store/store.h"

struct history;

/* Starts a history in memory. Past @limit_bytes, windows lose detail but no weight, so it can cover
 * a run of any length. Returns 0 or -errno. */
int history_new(struct booker *booker, size_t limit_bytes, struct history **out);

/* How far a history has stored the collector's windows, and all that a history in another process
 * needs to go on from there without a seam. */
struct history_position {
	uint64_t stored_ns; /* a cut */
	uint64_t ahead_ns;  /* of the steady clock; 0 if there has been no history before */
	struct store_clock clock;
};

typedef void history_stored_fn(void *context, const struct history_position *position);

/* Makes the history start at @position, and has the storing thread call @on_stored after each
 * window. Call before history_open_store(). */
void history_resume(struct history *history, const struct history_position *position,
		    history_stored_fn *on_stored, void *context);
/* Keeps the history in @directory too, as store.h says. Call before the first window. Logs a
 * failure, and returns 0 or -errno. */
int history_open_store(struct history *history, const char *directory, uint64_t retention_ns,
		       uint64_t max_disk_bytes);
/* Where the history starts, which is later than it was told if the store has more. */
struct history_position history_get_origin(const struct history *history);
/* Takes in windows up to the cut at @cut_ns, but waits no longer than @until_ns. */
void history_await(struct history *history, uint64_t cut_ns, uint64_t until_ns);
/* Cuts the open window, and waits up to @timeout_ns to take it in. */
void history_catch_up(struct history *history, uint64_t timeout_ns);
/* Stores what has been taken in, and closes the store. Takes NULL. Nobody may be reading. */
void history_close_store(struct history *history);
/* All holds must have been released. */
void history_free(struct history *history);
DEFINE_CLEANUP(history)

/* Takes over the @window between two cuts. Windows come in order. Never waits. */
void history_publish(struct history *history, struct profile *window, uint64_t from_ns,
		     uint64_t to_ns);

/* Books the cuts that @span needs. The coming seconds lie between two cuts. The past up to now
 * needs one, or reuses one under a second old; this instant, one within 100 ms. Both spans grow
 * when cuts are costly. What is past already needs none. */
const struct history_hold *history_hold(struct history *history, const struct time_span *span,
					uint32_t needed_labels);
/* The same, as if it were @now_ns. */
const struct history_hold *history_hold_at(struct history *history, uint64_t now_ns,
					   const struct time_span *span, uint32_t needed_labels);
/* Frees @hold and takes back its cuts. */
void history_release(struct history *history, const struct history_hold *hold);

int history_fd(const struct history *history);
/* Takes in published windows, and shrinks what is in memory. */
void history_update(struct history *history);
/* The end of the newest window taken in, or 0. */
uint64_t history_covered_ns(struct history *history);
/* Whether the last window of @hold has been taken in, so that it can be read. */
bool history_covers(struct history *history, const struct history_hold *hold);
/* Whether reading @hold can wait for the disk. */
bool history_needs_store(const struct history *history, const struct history_hold *hold);

/* Returns a new profile with what @selection wants of the windows that overlap @hold. Its stalls
 * are those that overlap it, and its threads those of the newest window. Its range says what is
 * covered and what detail is missing. Labels and stacks that the selection drops are not read,
 * which makes a long range quicker and leaves more room for the rest. */
struct profile *history_select(struct history *history, const struct history_hold *hold,
			       const struct selection *selection);
/* The same for a @span of the past, as far as it has been taken in. */
struct profile *history_read(struct history *history, const struct time_span *span,
			     const struct selection *selection);

/* Calls @visit with the totals of each @step_ns of @hold that has windows, oldest first. A bucket
 * is a profile with one sample, under [lost], for each set of the labels that @selection keeps.
 * Steps start at multiples of @step_ns in Unix time, and a window belongs to the step that holds
 * its middle, so a bucket's own range says what it covers. It is quickest without the labels tid,
 * thread and cpu. A hold on the coming seconds is not divided. */
void history_scan(struct history *history, const struct history_hold *hold, uint64_t step_ns,
		  const struct selection *selection, history_visit_fn *visit, void *context);

/* For a reader that wants each window exactly once. Its times are those of this steady clock, on
 * which the windows of earlier runs lie where the wall clock puts them. */
uint64_t history_steady_ns(void);
/* Returns the newest slot in memory that starts before @before_ns, or else an empty one at the
 * start of this run. A slot is about ten seconds of windows, which may yet be joined; so a reader
 * divides what is in memory only at their ends. One that is open still takes windows. */
struct period history_last_slot(struct history *history, uint64_t before_ns, bool may_be_open);
/* As history_read(), for the windows whose middle lies between two times. */
struct profile *history_read_between(struct history *history, uint64_t from_ns, uint64_t to_ns,
				     const struct selection *selection);

struct history_stats {
	uint64_t windows, size_bytes; /* kept for requests for the coming seconds */
	uint64_t recent_bytes;
	uint64_t sheddings;      /* how often windows in memory have lost detail */
	uint64_t oldest_unix_ns; /* how far back the history reaches, or 0 */
	struct store_stats store;
};

/* As of the latest history_update(). Never waits. */
void history_get_stats(struct history *history, struct history_stats *stats);
