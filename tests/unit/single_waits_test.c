#include "collector/window/single_waits.h"

#include "profile/lengths.h"
#include "profile/stall_share.h"
#include "unit.h"

static void a_class_of_lengths_spans_a_quarter_at_most(void **state)
{
	(void)state;
	srandom(1);
	for (int i = 0; i < 100000; i++) {
		uint64_t length_ns = 1 + random_below(UINT64_C(1) << random_below(50));

		assert_true(length_class(length_ns) >= 1);
		assert_in_range(length_class(length_ns + 1) - length_class(length_ns), 0, 1);
		assert_true(length_class(length_ns + length_ns / 4 + 1) > length_class(length_ns));
	}
}

static void noise_pushes_out_nothing_but_noise(void **state)
{
	enum {
		NOISE = 3000,
		REAL = 20,
		LIMIT = 200
	};
	static struct stall_claim claims[NOISE + REAL];

	(void)state;
	srandom(2);
	for (int round = 0; round < 20; round++) {
		/* Idle waits everywhere, a process with many sites, a poller beside the victim. */
		for (int i = 0; i < NOISE; i++) {
			int kind = i % 3;

			claims[i] =
				(struct stall_claim){ .process = kind ? (uint64_t)kind
								      : random_below(1000),
						      .site = kind == 2 ? 1 : random_below(1000),
						      .duration_ns = 100 + random_below(1000),
						      .is_idle = kind == 0 };
		}
		for (int i = NOISE; i < NOISE + REAL; i++)
			claims[i] =
				(struct stall_claim){ .process = 2, .site = 2, .duration_ns = 10 };

		auto_free bool *stays = stall_share_choose(claims, COUNT_OF(claims), LIMIT);
		uint64_t shortest_kept_ns = UINT64_MAX, longest_shed_ns = 0;
		size_t kept = 0;

		for (size_t i = 0; i < COUNT_OF(claims); i++) {
			kept += stays[i];
			assert_true(i < NOISE || stays[i]);
			assert_false(claims[i].is_idle && stays[i]);
			if (i < NOISE && i % 3 == 2 && stays[i])
				shortest_kept_ns = MIN(shortest_kept_ns, claims[i].duration_ns);
			else if (i < NOISE && i % 3 == 2)
				longest_shed_ns = MAX(longest_shed_ns, claims[i].duration_ns);
		}
		assert_int_equal(kept, LIMIT);
		assert_true(shortest_kept_ns >= longest_shed_ns);
	}
}

static void a_full_window_keeps_the_wakers_total_and_counts_the_stalls_that_it_sheds(void **state)
{
	enum {
		WAITS = 20000
	};
	struct single_waits waits;
	uint64_t left_ns = 0;

	(void)state;
	srandom(3);
	single_waits_init(&waits, 100 << 10);
	for (int i = 0; i < WAITS; i++) {
		struct ended_wait wait = { .sleeper.key = { .process.pid = random() % 50,
							    .tid = i },
					   .note.blocked_ns = STALL_MIN_NS + random_below(NS_PER_S),
					   .counts[STATE_BLOCKED] = COUNT_ONE };

		wait.note.waker_ns = wait.note.blocked_ns;
		left_ns += wait.note.waker_ns;
		single_waits_add(&waits, xmemdup(&wait, sizeof(wait)), i % 10);
	}
	assert_true(single_waits_are_filling(&waits));
	single_waits_settle(&waits);
	map_foreach(struct wait_detail *, detail, &waits.details)
		left_ns -= (*detail)->kind == SAMPLE_WAKER ? (*detail)->weight_ns : 0;
	assert_int_equal(left_ns, 0);
	assert_true(waits.details.count < waits.detail_capacity + 100);
	assert_true(waits.stalls.count < WAITS / 4);
	assert_int_equal(waits.stalls.count + waits.shed_stalls, WAITS);
	single_waits_clear(&waits);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_class_of_lengths_spans_a_quarter_at_most),
		cmocka_unit_test(noise_pushes_out_nothing_but_noise),
		cmocka_unit_test(
			a_full_window_keeps_the_wakers_total_and_counts_the_stalls_that_it_sheds),
	};

	return cmocka_run_group_tests_name("single_waits", tests, NULL, NULL);
}
