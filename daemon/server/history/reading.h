/* One question to the history, and its answer so far. Memory and the store each add their windows
 * to it, oldest first. */
#pragma once

#include "base/clock.h"
#include "profile/segment.h"
#include "server/history/hold.h"
#include "server/store/head.h"

/* A week of 20,000 sleeping threads would overflow. This leaves room for one more chapter, and to
 * subtract a base. */
#define READING_MAX_YEARS 100

/* @bucket holds until the function returns. */
typedef void history_visit_fn(void *context, const struct profile *bucket);

struct reading {
	struct selection selection; /* a shallow copy, whose parts are spelled out */
	struct period period;
	/* It has the windows whose middle the period holds, and so shares none with a neighbour. */
	bool is_exclusive;
	size_t limit_bytes;

	/* A scan hands out a sum for each step of time. */
	uint64_t step_ns;
	history_visit_fn *visit;
	void *context;

	struct segment sum;
	uint64_t magnitude; /* of the stored samples in the sum */
	uint64_t bucket;
	struct profile_past past;
};

void reading_begin(struct reading *reading, const struct selection *selection,
		   const struct period *period, size_t limit_bytes);
/* Drops all that has been added. */
void reading_restart(struct reading *reading);
/* Whether the window between two times, by the clock of the period, is wanted. */
bool reading_wants_window(const struct reading *reading, uint64_t from_ns, uint64_t to_ns);
/* Whether a window belongs to the same sum as the one before it. If not, the caller adds what it
 * has gathered before it calls reading_cover(). */
bool reading_continues(const struct reading *reading, uint64_t start_unix_ns, uint64_t duration_ns);
/* Whether the sum can take more windows. If not, it says that it ends early, unless the work was
 * interrupted. */
bool reading_has_room(struct reading *reading);
/* Goes on to the sum that a window with this range belongs to. */
void reading_turn_to(struct reading *reading, const struct profile_range *range);
/* The same, and notes that the next window, whose samples follow now or later, has this range. */
void reading_cover(struct reading *reading, const struct profile_range *range);
/* Notes that damage has cost a stretch of time: see struct profile_loss. */
void reading_note_loss(struct reading *reading, struct profile_loss loss);
/* The size past which the sum sheds detail now. */
size_t reading_limit_bytes(const struct reading *reading);
/* Adds samples and stalls that have passed the selection, and frees @part. Its range says only
 * what detail it lacks. */
void reading_add(struct reading *reading, struct profile *part);
/* Returns the sum, or NULL from a scan. */
struct profile *reading_end(struct reading *reading);

/* Whether a stall overlaps the period. @steady_ns is the steady clock at @unix_ns. */
bool reading_wants_stall(const struct reading *reading, const struct profile_stall *stall,
			 uint64_t unix_ns, uint64_t steady_ns);
