#include "push/sender.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>

#include "base/log.h"
#include "base/text.h"
#include "history/history.h"
#include "profile/fixed_labels.h"
#include "push/batch.h"
#include "push/outbox.h"
#include "push/services.h"

#define STEP_NS (10 * NS_PER_S)
/* Between looks for a new step, and on average between old steps. */
#define PAUSE_NS NS_PER_S
/* A step must still be young enough when it arrives, by a clock that differs a little. */
#define AGE_MARGIN_NS (60 * NS_PER_S)
#define LOG_INTERVAL_NS (300 * NS_PER_S)

#define SENT_LABELS                                                                                \
	(LABEL_BIT(LABEL_SERVICE_NAME) | LABEL_BIT(LABEL_STATE) | LABEL_BIT(LABEL_REASON) |        \
	 LABEL_BIT(LABEL_IDLE) | LABEL_BIT(LABEL_BUILD_ID) | LABEL_BIT(LABEL_K8S_NAMESPACE))
#define NAMING_LABELS (LABEL_BIT(LABEL_EXE) | LABEL_BIT(LABEL_COMM))

/* Pyroscope also answers 500 to what it will never take. */
enum {
	MAX_INTERNAL_ERRORS = 10
};

struct sender {
	struct sender_options options;
	char *cursor_path, *host;
	struct outbox outbox;
	bool has_unsaved_cursor;

	struct outbox_span step;
	uint64_t step_duration_ns; /* what its windows cover */
	struct batch batch;
	size_t done_count, lost_count; /* of its requests */

	uint64_t delay_ns;   /* 0 unless the latest request failed */
	uint64_t suspect_ns; /* where the oldest step starts that has been answered with 500 */
	unsigned suspect_count;
	long logged_status;
	uint64_t logged_ns;

	struct push_stats stats;
	pthread_mutex_t lock;
	struct push_stats published;
};

static uint64_t steady_ahead_ns(void)
{
	uint64_t steady_ns = history_steady_ns();

	return steady_ns - clock_read_ns(CLOCK_REALTIME);
}

static void save_cursor(struct sender *sender)
{
	int r = outbox_save(&sender->outbox, sender->cursor_path, steady_ahead_ns());

	if (r < 0 && !sender->has_unsaved_cursor)
		log_warning("cannot write %s: %s; after a restart, windows may be pushed twice",
			    sender->cursor_path, strerror(-r));
	sender->has_unsaved_cursor = r < 0;
}

struct sender *sender_new(const struct sender_options *options)
{
	struct sender *sender = xcalloc(1, sizeof(*sender));
	uint64_t origin_ns = history_last_slot(options->history, 0, false).to_ns;

	*sender = (struct sender){
		.options = *options,
		.cursor_path =
			xasprintf("%s/%s.cursor", options->data_dir, options->protocol->name),
		.host = text_make_printable(fixed_labels_find("host") ?: g_get_host_name()),
		.outbox.end_ns = origin_ns,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	int r = outbox_load(&sender->outbox, sender->cursor_path, steady_ahead_ns(), origin_ns);

	if (r < 0 && r != -ENOENT)
		log_warning("cannot use %s: %s; pushing from now on", sender->cursor_path,
			    r == -EBADMSG ? "it is damaged" : strerror(-r));
	if (r < 0)
		save_cursor(sender);
	return sender;
}

void sender_free(struct sender *sender)
{
	if (!sender)
		return;
	batch_clear(&sender->batch);
	outbox_clear(&sender->outbox);
	free(sender->cursor_path);
	free(sender->host);
	free(sender);
}

/* Choosing a step */

/* Returns how much of @span has windows. */
static uint64_t covered_ns(const struct sender *sender, struct outbox_span span)
{
	struct selection totals = { profile_type_find("cpu"), .dropped_labels = LABEL_ALL_BITS,
				    .drops_stacks = true };
	scoped(profile) *sum =
		history_read_between(sender->options.history, span.from_ns, span.to_ns, &totals);

	return profile_get_range(sum)->duration_ns;
}

/* Returns the start of the oldest span, up to @to_ns or the end of the slot that holds that. */
static struct outbox_span oldest_until(const struct sender *sender, uint64_t to_ns)
{
	struct outbox_span oldest = *sender->outbox.owed.items;
	struct period slot = history_last_slot(sender->options.history, to_ns, true);

	if (slot.from_ns < to_ns)
		to_ns = slot.from_ns > oldest.from_ns + STEP_NS / 2 ? MIN(to_ns, slot.from_ns)
								    : MAX(to_ns, slot.to_ns);
	return (struct outbox_span){ oldest.from_ns, MIN(to_ns, oldest.to_ns) };
}

static uint64_t oldest_wanted_ns(const struct sender *sender, uint64_t now_ns)
{
	uint64_t max_age_ns = sender->options.max_age_ns;

	return now_ns - max_age_ns + MIN(AGE_MARGIN_NS, max_age_ns / 10);
}

static void skip_what_is_too_old(struct sender *sender, uint64_t now_ns)
{
	struct outbox *outbox = &sender->outbox;
	uint64_t limit_ns = oldest_wanted_ns(sender, now_ns);
	uint64_t skipped_ns = sender->stats.skipped_ns;

	while (outbox->owed.count &&
	       (outbox->owed.items->from_ns < limit_ns || outbox->owed.count > OUTBOX_MAX_SPANS)) {
		struct outbox_span old =
			oldest_until(sender, MAX(limit_ns, outbox->owed.items->from_ns + STEP_NS));

		sender->stats.skipped_ns += covered_ns(sender, old);
		outbox_remove(outbox, old);
	}
	if (sender->stats.skipped_ns > skipped_ns)
		save_cursor(sender);
}

/* That is the time when dwell did not run, which can be long. */
static void pass_over_gap(struct sender *sender)
{
	for (uint64_t length_ns = STEP_NS; sender->outbox.owed.count; length_ns *= 2) {
		struct outbox_span next =
			oldest_until(sender, sender->outbox.owed.items->from_ns + length_ns);

		if (covered_ns(sender, next))
			return;
		outbox_remove(&sender->outbox, next);
		length_ns = MIN(length_ns, sender->options.max_age_ns);
	}
}

static bool owes_newest(const struct sender *sender, struct period slot)
{
	const struct outbox *outbox = &sender->outbox;

	return slot.from_ns < slot.to_ns && outbox->owed.count &&
	       outbox->owed.items[outbox->owed.count - 1].to_ns == slot.to_ns;
}

static void load_step(struct sender *sender, struct outbox_span step)
{
	const struct sender_options *options = &sender->options;
	uint32_t dropped_labels = LABEL_ALL_BITS & ~(SENT_LABELS | options->extra_labels);
	struct selection selection = { profile_type_find("wall"),
				       .dropped_labels = dropped_labels & ~NAMING_LABELS };
	struct profile *windows =
		history_read_between(options->history, step.from_ns, step.to_ns, &selection);
	scoped(profile) *profile = services_settle(windows, dropped_labels);

	profile_free(windows);
	batch_clear(&sender->batch);
	sender->step = step;
	sender->step_duration_ns = profile_get_range(profile)->duration_ns;

	int r = batch_fill(&sender->batch, options->protocol, profile, sender->host);

	if (r < 0) {
		log_error(r, "cannot encode a profile for %s: %m", options->protocol->name);
		sender->lost_count = 1;
	}
}

static void strike_off_step(struct sender *sender)
{
	outbox_remove(&sender->outbox, sender->step);
	save_cursor(sender);
	batch_clear(&sender->batch);
	sender->step = (struct outbox_span){ 0 };
	sender->done_count = sender->lost_count = 0;
}

/* Returns whether there is one. A step that has been partly sent is finished first, unless it
 * grows too old meanwhile. */
static bool choose_step(struct sender *sender, uint64_t now_ns, bool is_flushing)
{
	struct period slot = history_last_slot(sender->options.history, UINT64_MAX, is_flushing);
	struct outbox *outbox = &sender->outbox;
	struct outbox_span step;

	outbox_extend(outbox, slot.to_ns);
	if (sender->done_count && sender->step.from_ns >= oldest_wanted_ns(sender, now_ns))
		return true;
	if (sender->done_count) {
		sender->stats.skipped_ns += sender->step_duration_ns;
		strike_off_step(sender);
	}
	if (!is_flushing)
		skip_what_is_too_old(sender, now_ns);
	if (owes_newest(sender, slot)) {
		step = outbox->owed.items[outbox->owed.count - 1];
		step.from_ns = MAX(step.from_ns, slot.from_ns);
	} else if (is_flushing || (pass_over_gap(sender), !outbox->owed.count)) {
		return false;
	} else {
		step = oldest_until(sender, outbox->owed.items->from_ns + STEP_NS);
	}
	if (memcmp(&step, &sender->step, sizeof(step)) != 0)
		load_step(sender, step);
	return true;
}

/* Sending it */

/* Between half of @delay_ns and all of it, so that hosts that failed together come back apart. */
static uint64_t jitter(uint64_t delay_ns)
{
	return (uint64_t)((double)delay_ns * g_random_double_range(0.5, 1));
}

static void report(struct sender *sender, const struct courier_receipt *receipt, uint64_t now_ns)
{
	static const char *const outcomes[] = { [COURIER_ACCEPTED] = "",
						[COURIER_TRY_AGAIN] = "; will try again",
						[COURIER_REJECTED] = "; that is dropped",
						[COURIER_TURNED_AWAY] = "; that is dropped" };
	const char *name = sender->options.protocol->name;
	bool is_failing = receipt->verdict != COURIER_ACCEPTED;

	if (sender->delay_ns && !is_failing)
		log_info("pushing to %s works again", name);
	if (receipt->remark.size && !courier_has_deadline(sender->options.courier) &&
	    (!sender->logged_ns || receipt->status != sender->logged_status ||
	     now_ns > sender->logged_ns + LOG_INTERVAL_NS)) {
		log_warning("pushing to %s: %s%s", name, receipt->remark.data,
			    outcomes[receipt->verdict]);
		sender->logged_status = receipt->status;
		sender->logged_ns = now_ns;
	}
	if (sender->delay_ns && !is_failing)
		sender->logged_ns = 0;
	sender->stats.is_failing = is_failing;
}

/* A server that is down fails ever new steps. Only if it takes those does an old one come up
 * again and again, or else the rest of one that it has partly taken. */
static bool is_hopeless(struct sender *sender, const struct courier_receipt *receipt)
{
	if (receipt->status != 500 || receipt->verdict != COURIER_TRY_AGAIN)
		return false;
	if (sender->suspect_ns != sender->step.from_ns)
		sender->suspect_count = 0;
	sender->suspect_ns = sender->step.from_ns;
	if (++sender->suspect_count < MAX_INTERNAL_ERRORS)
		return false;
	sender->suspect_count = 0;
	return true;
}

/* Returns how long to back off, or 0. */
static uint64_t send_request(struct sender *sender, uint64_t now_ns)
{
	const struct protocol *protocol = sender->options.protocol;
	const struct buffer *body = &sender->batch.bodies.items[sender->done_count];
	struct courier_receipt receipt = courier_send(sender->options.courier, body);
	struct push_stats *stats = &sender->stats;

	if (is_hopeless(sender, &receipt))
		receipt.verdict = COURIER_TURNED_AWAY;
	report(sender, &receipt, now_ns);
	buffer_clear(&receipt.remark);
	stats->requests++;
	if (receipt.verdict == COURIER_TRY_AGAIN) {
		stats->retries++;
	} else if (receipt.verdict == COURIER_ACCEPTED) {
		stats->sent_bytes += body->size;
		stats->accepted_unix_ns = clock_read_ns(CLOCK_REALTIME);
	} else {
		stats->rejected++;
		sender->lost_count++;
	}
	sender->done_count += receipt.verdict != COURIER_TRY_AGAIN;
	if (receipt.verdict == COURIER_ACCEPTED || receipt.verdict == COURIER_REJECTED)
		return sender->delay_ns = 0;
	sender->delay_ns =
		CLAMP(2 * sender->delay_ns, protocol->first_delay_ns, protocol->longest_delay_ns);
	return receipt.retry_after_ns + jitter(sender->delay_ns);
}

static void finish_step(struct sender *sender)
{
	struct push_stats *stats = &sender->stats;

	if (sender->lost_count) {
		stats->dropped_ns += sender->step_duration_ns;
	} else {
		stats->delivered_ns += sender->step_duration_ns;
		stats->plain_bytes += sender->batch.plain_bytes;
	}
	strike_off_step(sender);
}

static void publish_stats(struct sender *sender)
{
	sender->stats.backlog_ns = outbox_owed_ns(&sender->outbox);
	pthread_mutex_lock(&sender->lock);
	sender->published = sender->stats;
	pthread_mutex_unlock(&sender->lock);
}

static uint64_t advance(struct sender *sender, uint64_t now_ns)
{
	uint64_t wait_ns = sender->batch.bodies.count ? send_request(sender, now_ns) : 0;

	if (sender->done_count < sender->batch.bodies.count)
		return wait_ns;
	finish_step(sender);
	return wait_ns ?: jitter(PAUSE_NS);
}

uint64_t sender_work(struct sender *sender, uint64_t now_ns)
{
	uint64_t wait_ns = choose_step(sender, now_ns, false) ? advance(sender, now_ns) : PAUSE_NS;

	publish_stats(sender);
	return wait_ns;
}

void sender_flush(struct sender *sender, uint64_t now_ns)
{
	while (!sender->delay_ns && choose_step(sender, now_ns, true))
		advance(sender, now_ns);
}

void sender_get_stats(struct sender *sender, struct push_stats *stats)
{
	pthread_mutex_lock(&sender->lock);
	*stats = sender->published;
	pthread_mutex_unlock(&sender->lock);
}
