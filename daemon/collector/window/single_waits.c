#include "collector/window/single_waits.h"

#include <xxhash.h>

#include "profile/lengths.h"
#include "profile/stall_share.h"

enum {
	/* Of one window. Twice as many are gathered between two choices. */
	MAX_STALLS = 2048
};

_Static_assert((int)COUNT_ONE == LENGTH_COUNT_ONE, "lengths keep the kernel's fractions");

static void ended_wait_free(struct ended_wait *wait)
{
	thread_sample_clear(&wait->sleeper);
	thread_sample_clear(&wait->waker);
	free(wait);
}

void single_waits_init(struct single_waits *waits, size_t limit_bytes)
{
	*waits = (struct single_waits){ .details = MAP_OF(uint64_t, void *),
					.detail_capacity =
						limit_bytes / (sizeof(struct wait_detail) + 64) };
	shares_init(&waits->shares);
}

void single_waits_clear(struct single_waits *waits)
{
	array_foreach(wait, &waits->unsettled)
		ended_wait_free(*wait);
	array_foreach(wait, &waits->stalls)
		ended_wait_free(*wait);
	array_foreach(thread, &waits->threads) {
		thread_sample_clear(&(*thread)->sample);
		free(*thread);
	}
	map_foreach(struct wait_detail *, detail, &waits->details) {
		thread_sample_clear(&(*detail)->sleeper);
		thread_sample_clear(&(*detail)->waker);
		free(*detail);
	}
	array_free(&waits->unsettled);
	array_free(&waits->stalls);
	array_free(&waits->threads);
	map_clear(&waits->details);
	shares_clear(&waits->shares);
}

bool single_waits_are_filling(const struct single_waits *waits)
{
	return waits->details.count + 3 * waits->unsettled.count > waits->detail_capacity / 2;
}

static uint64_t identify(const struct wait_detail *detail)
{
	uint64_t hash = detail->length_class << 8 | detail->kind << 4 | detail->state << 1 |
			detail->has_waker;

	hash = XXH3_64bits_withSeed(&detail->sleeper, sizeof(detail->sleeper), hash);
	return XXH3_64bits_withSeed(&detail->waker, sizeof(detail->waker), hash);
}

static struct wait_detail *find_detail(const struct single_waits *waits,
				       const struct wait_detail *detail)
{
	return map_get_pointer(&waits->details, &(uint64_t){ identify(detail) });
}

/* A window is cut early when it is half full. Should it fill all the same, the time stays in the
 * totals, under [lost]: first with the sleeper's process, and then without. */
static struct wait_detail shed_to_fit(const struct single_waits *waits, struct wait_detail detail)
{
	size_t fill =
		shares_fill(&waits->shares, detail.sleeper.key.process.pid, waits->details.count);

	if (fill < waits->detail_capacity / 10 * 9 || find_detail(waits, &detail))
		return detail;
	detail.has_waker = false;
	detail.waker = (struct thread_sample){ .key.stack = LOSS_NO_MEMORY };
	detail.sleeper.key.tid = 0;
	thread_sample_shed(&detail.sleeper, SHED_STACKS);
	if (fill >= waits->detail_capacity && !find_detail(waits, &detail))
		thread_sample_shed(&detail.sleeper, SHED_LABELS);
	return detail;
}

static void add_detail(struct single_waits *waits, struct wait_detail detail)
{
	uint32_t pid = detail.sleeper.key.process.pid;
	struct wait_detail *sum = find_detail(waits, &detail);

	if (!pid)
		waits->unlabelled_kinds |= 1U << detail.kind;
	if (sum) {
		sum->count += detail.count;
		sum->weight_ns += detail.weight_ns;
		sum->longest_ns = MAX(sum->longest_ns, detail.longest_ns);
		return;
	}
	thread_sample_hold(&detail.sleeper);
	thread_sample_hold(&detail.waker);
	map_put_pointer(&waits->details, &(uint64_t){ identify(&detail) },
			xmemdup(&detail, sizeof(detail)));
	shares_add(&waits->shares, pid, 1);
}

void single_waits_add_unlabelled(struct single_waits *waits, uint64_t waker_ns)
{
	if (waker_ns)
		add_detail(waits, (struct wait_detail){ .kind = SAMPLE_WAKER,
							.state = STATE_BLOCKED,
							.waker.key.stack = LOSS_BEHIND,
							.weight_ns = waker_ns });
}

static void add_waker(struct single_waits *waits, const struct ended_wait *wait)
{
	struct wait_detail detail = { .kind = SAMPLE_WAKER,
				      .state = STATE_BLOCKED,
				      .has_waker = wait->has_waker,
				      .sleeper = wait->sleeper,
				      .waker = wait->waker,
				      .count = wait->counts[STATE_BLOCKED],
				      .weight_ns = wait->note.waker_ns };

	/* A sleeper without a PID gets no labels, and add_detail() does not shed it. */
	if (!wait->sleeper.key.process.pid ||
	    wait_stands_for_others(wait->note.blocked_ns, detail.weight_ns))
		detail.sleeper.key.tid = 0;
	detail.waker.key.tid = 0;
	memset(detail.waker.key.thread, 0, COMM_BYTES);
	if (detail.weight_ns)
		add_detail(waits, shed_to_fit(waits, detail));
}

/* Lengths are not kept by thread, which would multiply the entries of a pool by its classes. */
static void add_length(struct single_waits *waits, const struct ended_wait *wait,
		       enum thread_state state, uint64_t length_ns)
{
	struct wait_detail detail = {
		.kind = SAMPLE_LENGTH,
		.state = state,
		.length_class = length_class(length_ns),
		.sleeper = wait->sleeper,
		.count = wait->counts[state],
		.weight_ns =
			(uint64_t)((double)length_ns * (double)wait->counts[state] / COUNT_ONE),
		.longest_ns = length_ns,
	};

	detail.sleeper.key.tid = 0;
	if (detail.count)
		add_detail(waits, shed_to_fit(waits, detail));
}

static uint64_t duration_ns(const struct ended_wait *wait)
{
	return wait->note.unseen_ns + wait->note.blocked_ns + wait->note.runnable_ns;
}

static void trim_stalls(struct single_waits *waits)
{
	size_t count = waits->stalls.count, kept = 0;
	auto_free struct stall_claim *claims = xcalloc(count, sizeof(*claims));

	for (size_t i = 0; i < count; i++) {
		const struct ended_wait *wait = waits->stalls.items[i];
		const struct known_stack *stack = wait->sleeper.stack;
		bool is_idle = stack && stack->was_idle && wait->note.runnable_ns < STALL_MIN_NS;

		/* Of a wait for work, only the wait for a CPU after it is a real stall. */
		claims[i] = (struct stall_claim){
			.process = wait->sleeper.key.process.pid,
			.site = stack ? stack->hash : 0,
			.duration_ns = stack && stack->was_idle && !is_idle ? wait->note.runnable_ns
									    : duration_ns(wait),
			.is_idle = is_idle,
		};
	}

	auto_free bool *stays = stall_share_choose(claims, count, MAX_STALLS);

	for (size_t i = 0; i < count; i++)
		if (stays[i])
			waits->stalls.items[kept++] = waits->stalls.items[i];
		else
			ended_wait_free(waits->stalls.items[i]);
	waits->stalls.count = kept;
	waits->shed_stalls += count - kept;
}

void single_waits_add(struct single_waits *waits, struct ended_wait *wait, bool is_settled)
{
	if (!is_settled) {
		array_push(&waits->unsettled, wait);
		return;
	}
	add_waker(waits, wait);
	add_length(waits, wait, STATE_BLOCKED, wait->note.unseen_ns + wait->note.blocked_ns);
	add_length(waits, wait, STATE_RUNNABLE, wait->note.runnable_ns);
	if (duration_ns(wait) < STALL_MIN_NS) {
		ended_wait_free(wait);
		return;
	}
	array_push(&waits->stalls, wait);
	if (waits->stalls.count >= 2UL * MAX_STALLS)
		trim_stalls(waits);
}

void single_waits_settle(struct single_waits *waits)
{
	array_foreach(wait, &waits->unsettled)
		single_waits_add(waits, *wait, true);
	array_free(&waits->unsettled);
}

void single_waits_visit(const struct single_waits *waits,
			void (*visit)(void *context, const struct thread_sample *sample),
			void *context)
{
	map_foreach(struct wait_detail *, detail, &waits->details) {
		visit(context, &(*detail)->sleeper);
		visit(context, &(*detail)->waker);
	}
	array_foreach(wait, &waits->stalls) {
		visit(context, &(*wait)->sleeper);
		visit(context, &(*wait)->waker);
	}
	array_foreach(thread, &waits->threads)
		visit(context, &(*thread)->sample);
}
