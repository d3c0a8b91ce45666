#include "server/push/backlog.h"

#include <errno.h>
#include <glib.h>

#include "base/log.h"
#include "server/history/history.h"

#define STEP_NS (10 * NS_PER_S)
#define LONGEST_LEAP_NS (3600 * NS_PER_S)

uint64_t backlog_clock_ahead_ns(void)
{
	uint64_t steady_ns = history_steady_ns();

	return steady_ns - clock_read_ns(CLOCK_REALTIME);
}

static void save_cursor(struct backlog *backlog)
{
	int r = outbox_save(&backlog->outbox, backlog->cursor_path, backlog_clock_ahead_ns());

	if (r < 0 && !backlog->has_unsaved_cursor)
		log_warning("cannot write %s: %s; after a restart, windows may be pushed twice",
			    backlog->cursor_path, strerror(-r));
	backlog->has_unsaved_cursor = r < 0;
}

void backlog_init(struct backlog *backlog, struct history *history, const char *cursor_path,
		  uint64_t start_ns)
{
	*backlog = (struct backlog){ history, xstrdup(cursor_path), .outbox.end_ns = start_ns };

	int r = outbox_load(&backlog->outbox, cursor_path, backlog_clock_ahead_ns(), start_ns);

	if (r < 0 && r != -ENOENT)
		log_warning("cannot use %s: %s; pushing from now on", cursor_path,
			    r == -EBADMSG ? "it is damaged" : strerror(-r));
	if (r < 0)
		save_cursor(backlog);
}

void backlog_clear(struct backlog *backlog)
{
	outbox_clear(&backlog->outbox);
	free(backlog->cursor_path);
}

void backlog_update(struct backlog *backlog, bool takes_open_slot)
{
	struct period slot = history_last_slot(backlog->history, UINT64_MAX, takes_open_slot);

	backlog->newest_slot = (struct outbox_span){ slot.from_ns, slot.to_ns };
	outbox_extend(&backlog->outbox, slot.to_ns);
}

/* Its duration is how much of @span has windows. */
static struct profile_range read_range(const struct backlog *backlog, struct outbox_span span)
{
	struct selection totals = { profile_type_find("cpu"), .dropped_labels = LABEL_ALL_BITS,
				    .drops_stacks = true };
	scoped(profile) *sum =
		history_read_between(backlog->history, span.from_ns, span.to_ns, &totals);

	return *profile_get_range(sum);
}

/* Returns the start of the oldest span, up to @to_ns or the end of the slot that holds that. */
static struct outbox_span oldest_until(const struct backlog *backlog, uint64_t to_ns)
{
	struct outbox_span oldest = *backlog->outbox.owed.items;
	struct period slot = history_last_slot(backlog->history, to_ns, true);

	if (slot.from_ns < to_ns)
		to_ns = slot.from_ns > oldest.from_ns + STEP_NS / 2 ? MIN(to_ns, slot.from_ns)
								    : MAX(to_ns, slot.to_ns);
	return (struct outbox_span){ oldest.from_ns, MIN(to_ns, oldest.to_ns) };
}

uint64_t backlog_skip_before(struct backlog *backlog, uint64_t limit_ns)
{
	struct outbox *outbox = &backlog->outbox;
	uint64_t skipped_ns = 0;

	while (outbox->owed.count &&
	       (outbox->owed.items->from_ns < limit_ns || outbox->owed.count > OUTBOX_MAX_SPANS)) {
		struct outbox_span old =
			oldest_until(backlog, MAX(limit_ns, outbox->owed.items->from_ns + STEP_NS));

		skipped_ns += read_range(backlog, old).duration_ns;
		outbox_remove(outbox, old);
	}
	if (skipped_ns)
		save_cursor(backlog);
	return skipped_ns;
}

/* That is the time when dwell did not run, which can be long. */
static void pass_over_gap(struct backlog *backlog)
{
	for (uint64_t length_ns = STEP_NS; backlog->outbox.owed.count; length_ns *= 2) {
		struct outbox_span next =
			oldest_until(backlog, backlog->outbox.owed.items->from_ns + length_ns);
		struct profile_range range = read_range(backlog, next);

		if (range.duration_ns || range.past.is_store_unreadable)
			return;
		outbox_remove(&backlog->outbox, next);
		length_ns = MIN(length_ns, LONGEST_LEAP_NS);
	}
}

bool backlog_find_newest(const struct backlog *backlog, struct outbox_span *span)
{
	const struct outbox *outbox = &backlog->outbox;
	struct outbox_span slot = backlog->newest_slot;

	if (slot.from_ns >= slot.to_ns || !outbox->owed.count)
		return false;
	*span = outbox->owed.items[outbox->owed.count - 1];
	span->from_ns = MAX(span->from_ns, slot.from_ns);
	return span->to_ns == slot.to_ns;
}

bool backlog_find_oldest(struct backlog *backlog, struct outbox_span *span)
{
	pass_over_gap(backlog);
	if (!backlog->outbox.owed.count)
		return false;
	*span = oldest_until(backlog, backlog->outbox.owed.items->from_ns + STEP_NS);
	return true;
}

void backlog_strike_off(struct backlog *backlog, struct outbox_span span)
{
	outbox_extend(&backlog->outbox, span.to_ns);
	outbox_remove(&backlog->outbox, span);
	save_cursor(backlog);
}
