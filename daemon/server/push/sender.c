#include "server/push/sender.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/fixed_labels.h"
#include "server/history/history.h"
#include "server/push/backlog.h"
#include "server/push/push_log.h"
#include "server/push/services.h"
#include "server/push/step_file.h"

/* Between looks for a new step, and on average between old steps. */
#define PAUSE_NS NS_PER_S
/* Enough requests go side by side for a step to take about this long. */
#define STEP_SENDING_NS (2 * NS_PER_S)
/* Between tries of a step that keeps failing. It doubles from the first to the longest. */
#define FIRST_REST_NS (2 * NS_PER_S)
#define LONGEST_REST_NS (60 * NS_PER_S)
/* A step must still be young enough when it arrives, by a clock that differs a little. */
#define AGE_MARGIN_NS (60 * NS_PER_S)

#define SENT_LABELS                                                                                \
	(LABEL_BIT(LABEL_SERVICE_NAME) | LABEL_BIT(LABEL_STATE) | LABEL_BIT(LABEL_REASON) |        \
	 LABEL_BIT(LABEL_IDLE) | LABEL_BIT(LABEL_BUILD_ID) | LABEL_BIT(LABEL_K8S_NAMESPACE))
#define NAMING_LABELS (LABEL_BIT(LABEL_EXE) | LABEL_BIT(LABEL_COMM))

enum {
	/* A held step that has failed this often in a row lets others go first. */
	STEP_PATIENCE = 2,
	/* Past this, held steps go first regardless, unless they fail FULL_PATIENCE times in a row.
	 */
	HELD_FULL_BYTES = 3 << 20,
	FULL_PATIENCE = 5,
	/* Past this, those that fail most are dropped, until half of HELD_FULL_BYTES is left. */
	HELD_MAX_BYTES = 4 << 20,
	MAX_REFUSED_SERIES = 2048,
};

struct sender {
	struct sender_options options;
	char *host;
	struct backlog backlog;
	struct step fresh; /* still in the backlog, so another may take its place */
	bool is_fresh_newest;
	step_list held; /* struck off the backlog */
	struct step_file file;
	bool has_ended_step; /* since the file was saved */

	/* By a series' hash, how often in a row it was not accepted. Such series go last. */
	struct map refusals;
	unsigned failure_count; /* of the latest tries, in a row */
	bool is_server_working; /* it has taken a request since a fresh step last failed */
	uint64_t latency_ns;    /* of the latest try that did not fail */

	struct push_log log;
	struct push_stats stats;
	pthread_mutex_t lock;
	struct push_stats published;
};

struct sender *sender_new(const struct sender_options *options)
{
	struct sender *sender = xcalloc(1, sizeof(*sender));
	const char *name = options->protocol->name;
	auto_free char *cursor_path = xasprintf("%s/%s.cursor", options->data_dir, name);

	*sender = (struct sender){
		.options = *options,
		.host = text_make_printable(fixed_labels_find("host") ?: g_get_host_name()),
		.log.target = name,
		.refusals = MAP_OF(uint64_t, unsigned),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	backlog_init(&sender->backlog, options->history, cursor_path, options->start_ns);

	step_file_init(&sender->file, options->data_dir, name, &sender->held);
	/* A crash may have come between saving a step and striking it off. */
	array_foreach(step, &sender->held)
		if (step->span.to_ns <= options->start_ns)
			backlog_strike_off(&sender->backlog, step->span);
	return sender;
}

void sender_free(struct sender *sender)
{
	if (!sender)
		return;
	step_clear(&sender->fresh);
	steps_clear(&sender->held);
	backlog_clear(&sender->backlog);
	map_clear(&sender->refusals);
	step_file_clear(&sender->file);
	free(sender->host);
	free(sender);
}

/* The life of a step: it is loaded as the fresh one, may be held, and ends. */

/* Returns the states in which samples of @kind are pushed. */
static unsigned pushed_states(const struct sender_options *options, enum sample_kind kind)
{
	unsigned states = 0;

	for (unsigned state = 1; state & LABEL_ANY_STATE; state <<= 1)
		if (profile_type_find_pushed(kind, state))
			states |= state;
	return options->omits_waits ? states & ~LABEL_IS_WAITING : states;
}

/* Adds the requests for the samples of @kind. Returns 0, -EAGAIN while the disk cannot be read, or
 * another -errno. */
static int add_requests(const struct sender *sender, enum sample_kind kind, struct step *step)
{
	const struct sender_options *options = &sender->options;
	struct profile_type pushed = { .kind = kind, .states = pushed_states(options, kind) };
	uint32_t dropped_labels = LABEL_ALL_BITS & ~(SENT_LABELS | options->extra_labels);
	struct selection selection = { &pushed, .dropped_labels = dropped_labels & ~NAMING_LABELS };

	if (!pushed.states)
		return 0;

	struct profile *windows = history_read_between(options->history, step->span.from_ns,
						       step->span.to_ns, &selection);

	if (profile_get_range(windows)->past.is_store_unreadable) {
		profile_free(windows);
		return -EAGAIN;
	}

	scoped(profile) *profile = services_settle(windows, dropped_labels);

	profile_free(windows);
	step->duration_ns = profile_get_range(profile)->duration_ns;
	return batch_fill(&step->requests, options->protocol, profile, sender->host);
}

/* Returns NULL while the disk cannot be read, and the step stays owed. */
static struct step *load_step(struct sender *sender, struct outbox_span span, bool is_newest)
{
	const struct sender_options *options = &sender->options;
	struct step *step = &sender->fresh;

	sender->is_fresh_newest = is_newest;
	if (memcmp(&span, &step->span, sizeof(span)) == 0)
		return step;

	struct step loaded = { .span = span };
	int r = 0;

	for (int kind = 0; kind < SAMPLE_KINDS && r == 0; kind++)
		r = add_requests(sender, kind, &loaded);
	if (r == -EAGAIN) {
		step_clear(&loaded);
		return NULL;
	}
	step_clear(step);
	*step = loaded;
	if (r < 0)
		log_error(r, "cannot encode a profile for %s: %m", options->protocol->name);
	step->has_loss = r < 0;
	step->first_count = step->requests.count;
	return step;
}

/* Returns where the step is from now on. */
static struct step *hold_fresh_step(struct sender *sender)
{
	struct step *step = array_extend(&sender->held, 1);

	*step = sender->fresh;
	sender->fresh = (struct step){ 0 };
	step_file_save(&sender->file, &sender->held);
	backlog_strike_off(&sender->backlog, step->span);
	return step;
}

static void end_held_step(struct sender *sender, struct step *step)
{
	if (step->has_loss)
		sender->stats.dropped_ns += step->duration_ns;
	else if (step->requests.count)
		sender->stats.skipped_ns += step->duration_ns;
	else
		sender->stats.delivered_ns += step->duration_ns;
	step_clear(step);
	array_remove(&sender->held, step - sender->held.items, 1);
	sender->has_ended_step = true;
}

static void skip_what_is_too_old(struct sender *sender, uint64_t now_ns)
{
	uint64_t max_age_ns = sender->options.max_age_ns;
	uint64_t limit_ns = now_ns - max_age_ns + MIN(AGE_MARGIN_NS, max_age_ns / 10);

	sender->stats.skipped_ns += backlog_skip_before(&sender->backlog, limit_ns);
	for (size_t i = sender->held.count; i--;)
		if (sender->held.items[i].span.from_ns < limit_ns)
			end_held_step(sender, &sender->held.items[i]);
}

/* The one that is due first comes first, and of those the oldest. */
static int compare_steps(const void *first, const void *second)
{
	const struct step *a = first, *b = second;

	return compare_numbers(a->due_ns, b->due_ns)
		       ?: compare_numbers(a->span.from_ns, b->span.from_ns);
}

/* Also sorts the held steps. */
static void limit_held_steps(struct sender *sender)
{
	step_list *held = &sender->held;

	array_sort(held, compare_steps);
	if (steps_size_bytes(held) <= HELD_MAX_BYTES)
		return;
	while (held->count > 1 && steps_size_bytes(held) > HELD_FULL_BYTES / 2) {
		struct step *worst = &held->items[held->count - 1];

		worst->has_loss = true;
		end_held_step(sender, worst);
	}
}

/* Choosing what to send */

static bool must_go_first(const struct sender *sender, const struct step *held)
{
	bool is_full = steps_size_bytes(&sender->held) > HELD_FULL_BYTES;

	return held->failure_count < STEP_PATIENCE ||
	       (is_full && sender->failure_count < FULL_PATIENCE);
}

/* Returns NULL if there is nothing to send now. A step that keeps failing goes before older
 * windows only after a success, so that many such steps cannot keep those waiting. */
static struct step *choose_step(struct sender *sender, uint64_t now_ns)
{
	struct step *held = sender->held.count ? sender->held.items : NULL;
	struct outbox_span span;

	if (held && must_go_first(sender, held))
		return held;
	if (backlog_find_newest(&sender->backlog, &span))
		return load_step(sender, span, true);
	if (held && held->due_ns > now_ns)
		held = NULL;
	if (held && !sender->failure_count)
		return held;
	if (backlog_find_oldest(&sender->backlog, &span))
		return load_step(sender, span, false) ?: held;
	return held;
}

static unsigned count_refusals(const struct map *refusals, const struct push_request *request)
{
	const unsigned *count = map_get(refusals, &request->series_hash);

	return count ? *count : 0;
}

static int compare_requests(const void *a, const void *b, void *refusals)
{
	return compare_numbers(count_refusals(refusals, a), count_refusals(refusals, b));
}

/* Pyroscope answers only once it has written to its storage, which takes about half a second. */
static size_t count_side_by_side(const struct sender *sender, const struct step *step)
{
	size_t count = howmany(step->first_count * sender->latency_ns, STEP_SENDING_NS);

	if (courier_has_deadline(sender->options.courier))
		count = COURIER_MAX_REQUESTS;
	if (sender->failure_count)
		count = 1;
	return MIN(CLAMP(count, 1, COURIER_MAX_REQUESTS), step->requests.count);
}

/* Sending it */

static void count_answer(struct sender *sender, const struct push_request *request,
			 enum push_verdict verdict)
{
	struct push_stats *stats = &sender->stats;

	stats->requests++;
	stats->is_failing = verdict != PUSH_ACCEPTED && verdict != PUSH_UNWANTED;
	if (verdict == PUSH_ACCEPTED) {
		stats->sent_bytes += request->body.size;
		stats->plain_bytes += request->plain_bytes;
		stats->accepted_unix_ns = clock_read_ns(CLOCK_REALTIME);
		map_remove(&sender->refusals, &request->series_hash);
		return;
	}
	if (verdict == PUSH_TRY_AGAIN)
		stats->retries++;
	else
		stats->rejected++;
	if (sender->refusals.count >= MAX_REFUSED_SERIES)
		map_clear(&sender->refusals);
	++*(unsigned *)map_put(&sender->refusals, &request->series_hash, NULL);
}

/* What came of some requests that were made side by side. */
struct outcome {
	bool has_success; /* the server has dealt with one, if only by rejecting it */
	bool has_failure;
	uint64_t retry_after_ns;
};

/* Makes the next requests of @step, and leaves in it those that are to be tried again. */
static struct outcome send_requests(struct sender *sender, struct step *step, uint64_t now_ns)
{
	push_batch *requests = &step->requests;
	struct courier_receipt receipts[COURIER_MAX_REQUESTS];
	size_t count = count_side_by_side(sender, step), turned_away_count = 0;
	struct outcome outcome = { 0 };

	qsort_r(requests->items, requests->count, sizeof(*requests->items), compare_requests,
		&sender->refusals);
	courier_send(sender->options.courier, requests->items, count, receipts);
	for (size_t i = count; i--;) {
		enum push_verdict verdict = receipts[i].verdict;
		bool is_failure = verdict == PUSH_TRY_AGAIN || verdict == PUSH_TURNED_AWAY;

		if (!courier_has_deadline(sender->options.courier))
			push_log_answer(&sender->log, &receipts[i], now_ns);
		buffer_clear(&receipts[i].remark);
		count_answer(sender, &requests->items[i], verdict);
		outcome.has_failure |= is_failure;
		outcome.has_success |= !is_failure;
		outcome.retry_after_ns = MAX(outcome.retry_after_ns, receipts[i].retry_after_ns);
		step->has_loss |= verdict == PUSH_REJECTED || verdict == PUSH_TURNED_AWAY;
		turned_away_count += verdict == PUSH_TURNED_AWAY;
		if (verdict == PUSH_TRY_AGAIN)
			continue;
		if (step != &sender->fresh)
			step_file_strike_off(&sender->file, &requests->items[i]);
		buffer_clear(&requests->items[i].body);
		array_remove(requests, i, 1);
	}
	if (step == &sender->fresh && turned_away_count == count)
		batch_clear(requests);
	return outcome;
}

/* Between half of @delay_ns and all of it, so that hosts that failed together come back apart. */
static uint64_t jitter(uint64_t delay_ns)
{
	return (uint64_t)((double)delay_ns * g_random_double_range(0.5, 1));
}

static uint64_t double_up_to(uint64_t first_ns, unsigned doublings, uint64_t longest_ns)
{
	return MIN(first_ns << MIN(doublings, 16), longest_ns);
}

/* Returns how long to back off, or 0. */
static uint64_t try_step(struct sender *sender, struct step *step, uint64_t now_ns)
{
	const struct protocol *protocol = sender->options.protocol;
	uint64_t start_ns = clock_now_ns();
	struct outcome outcome = send_requests(sender, step, now_ns);
	uint64_t spent_ns = clock_now_ns() - start_ns;

	if (outcome.has_success) {
		sender->failure_count = step->failure_count = 0;
		sender->is_server_working = true;
		step->due_ns = 0;
	}
	if (!outcome.has_failure) {
		sender->latency_ns = spent_ns;
		return 0;
	}
	sender->failure_count++;
	step->failure_count++;
	if (step->failure_count >= STEP_PATIENCE)
		step->due_ns = now_ns + spent_ns + outcome.retry_after_ns +
			       double_up_to(FIRST_REST_NS, step->failure_count - STEP_PATIENCE,
					    LONGEST_REST_NS);
	return outcome.retry_after_ns +
	       jitter(double_up_to(protocol->first_delay_ns, sender->failure_count - 1,
				   protocol->longest_delay_ns));
}

static bool must_hold_fresh_step(const struct sender *sender)
{
	const struct step *step = &sender->fresh;

	if (!step->requests.count || step->requests.count < step->first_count)
		return true;
	/* A stop cuts requests off. The server may have them, and can tell only an exact copy. */
	if (courier_has_deadline(sender->options.courier))
		return true;
	/* If the fault lies with the oldest step, that would block all later ones. */
	return !sender->is_fresh_newest && sender->is_server_working;
}

/* Returns how long to wait before the next try. */
static uint64_t advance(struct sender *sender, struct step *step, uint64_t now_ns)
{
	uint64_t wait_ns = step->requests.count ? try_step(sender, step, now_ns) : 0;

	if (step == &sender->fresh) {
		if (must_hold_fresh_step(sender))
			step = hold_fresh_step(sender);
		if (step->failure_count && step->requests.count == step->first_count)
			sender->is_server_working = false;
	}
	if (step->requests.count)
		return wait_ns;
	if (step->first_count && !step->has_loss && sender->held.count == 1)
		push_log_recovery(&sender->log);
	end_held_step(sender, step);
	return wait_ns ?: jitter(PAUSE_NS);
}

static void publish_stats(struct sender *sender)
{
	sender->stats.backlog_ns = outbox_owed_ns(&sender->backlog.outbox);
	array_foreach(step, &sender->held)
		sender->stats.backlog_ns += step->duration_ns;
	pthread_mutex_lock(&sender->lock);
	sender->published = sender->stats;
	pthread_mutex_unlock(&sender->lock);
}

uint64_t sender_work(struct sender *sender, uint64_t now_ns)
{
	backlog_update(&sender->backlog, false);
	skip_what_is_too_old(sender, now_ns);
	limit_held_steps(sender);

	struct step *step = choose_step(sender, now_ns);
	uint64_t wait_ns = step ? advance(sender, step, now_ns) : PAUSE_NS;

	if (sender->has_ended_step)
		step_file_save(&sender->file, &sender->held);
	sender->has_ended_step = false;
	publish_stats(sender);
	return wait_ns;
}

/* Starts no request whose answer would come too late. */
static struct step *choose_last_step(struct sender *sender)
{
	struct outbox_span span;

	if (sender->failure_count ||
	    courier_time_left_ns(sender->options.courier) <= 2 * sender->latency_ns)
		return NULL;
	array_foreach(step, &sender->held)
		if (!step->failure_count)
			return step;
	return backlog_find_newest(&sender->backlog, &span) ? load_step(sender, span, true) : NULL;
}

void sender_flush(struct sender *sender, uint64_t now_ns)
{
	backlog_update(&sender->backlog, true);
	for (struct step *step; (step = choose_last_step(sender));)
		advance(sender, step, now_ns);
	step_file_save(&sender->file, &sender->held);
}

void sender_get_stats(struct sender *sender, struct push_stats *stats)
{
	pthread_mutex_lock(&sender->lock);
	*stats = sender->published;
	pthread_mutex_unlock(&sender->lock);
}
