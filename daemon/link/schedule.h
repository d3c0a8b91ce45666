/* When windows are cut. Requests book cuts, and the collector makes them. Thread-safe.
 *
 * A cut is known by the time it was due. A window lies between two such times, so the windows of a
 * request are those that overlap the span between its two cuts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct schedule;

/* schedule_book() and schedule_cancel(), in this process or across the link. */
struct booker {
	uint64_t (*book)(struct booker *booker, uint64_t when_ns);
	void (*cancel)(struct booker *booker, uint64_t due_ns);
};

/* Returns 0 or -errno. */
int schedule_new(struct schedule **out);
void schedule_free(struct schedule *schedule);
DEFINE_CLEANUP(schedule)

/* Books a cut at @when_ns, or shares one that is close to it. The shared cut may be the latest one
 * made, but never an earlier one. Returns when it is due. */
uint64_t schedule_book(struct schedule *schedule, uint64_t when_ns);
/* Takes back one booking of the cut that is @due_ns. Harmless once it has been made. */
void schedule_cancel(struct schedule *schedule, uint64_t due_ns);

struct booker *schedule_as_booker(struct schedule *schedule);

/* Tells the collector that somebody wants something of it. Booking does so too. */
void schedule_note_request(struct schedule *schedule);

/* The collector's side. The descriptor is readable from a request or a cancellation until the next
 * call of schedule_next_ns(). */
int schedule_fd(const struct schedule *schedule);
uint64_t schedule_next_ns(struct schedule *schedule);
/* The time of the latest request, or 0. */
uint64_t schedule_asked_ns(const struct schedule *schedule);
/* Marks all cuts that are due by @now_ns as made. Returns the latest of them, or 0 for none. */
uint64_t schedule_take(struct schedule *schedule, uint64_t now_ns);
/* Costly cuts are shared more widely. */
void schedule_report_cost(struct schedule *schedule, uint64_t cost_ns);
