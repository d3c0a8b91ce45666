/* The part of the history that is still to be read for one target, divided into steps of about ten
 * seconds. A cursor file keeps it over a restart. Times are those of the history's steady clock. */
#pragma once

#include <stdbool.h>

#include "server/push/outbox.h"

struct history;

struct backlog {
	struct history *history;
	char *cursor_path;
	struct outbox outbox;
	struct outbox_span newest_slot; /* as of backlog_update() */
	bool has_unsaved_cursor;
};

/* Goes on from the cursor, or else from @start_ns, the start of this run. */
void backlog_init(struct backlog *backlog, struct history *history, const char *cursor_path,
		  uint64_t start_ns);
void backlog_clear(struct backlog *backlog);

/* Adds the windows that the history has gained. */
void backlog_update(struct backlog *backlog, bool takes_open_slot);
/* Gives up what starts before @limit_ns. Returns how much of that had windows. */
uint64_t backlog_skip_before(struct backlog *backlog, uint64_t limit_ns);

/* These return whether that step is owed, and then set @span to it. */
bool backlog_find_newest(const struct backlog *backlog, struct outbox_span *span);
bool backlog_find_oldest(struct backlog *backlog, struct outbox_span *span);
void backlog_strike_off(struct backlog *backlog, struct outbox_span span);

/* Returns how far the steady clock is ahead of the wall clock. */
uint64_t backlog_clock_ahead_ns(void);
