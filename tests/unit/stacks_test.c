#include "collector/window/stacks.h"

#include "collector/window/window.h"
#include "unit.h"

static volatile __u64 slots[64];
static const struct announced announced = { slots, 63 };
static struct atoms atoms;
static struct modules modules;
static struct files files = { .modules = &modules };
static struct namer namer;
static struct stacks stacks;

static int set_up(void **state)
{
	(void)state;
	modules_init(&modules, NULL);
	namer_init(&namer, &files, &atoms, NULL);
	stacks_init(&stacks, &namer, &announced, 1 << 20);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	stacks_clear(&stacks);
	assert_int_equal(namer.frames.count, 0);
	namer_clear(&namer);
	return 0;
}

/* Adds a stack of one frame, as the kernel announces it. */
static uint64_t announce(__u64 frame)
{
	const struct stack_shape shape = { .user_count = 1 };
	uint64_t hash = stack_hash(&shape, &frame);

	slots[hash & announced.mask] = hash;
	stacks_add(&stacks, 1, &shape, &frame);
	return hash;
}

static void stacks_that_differ_in_any_way_differ_in_their_hash(void **state)
{
	struct map seen = MAP_OF(uint64_t, char);
	size_t count = 0;

	(void)state;
	for (uint32_t end = 0; end < WALK_END_COUNT; end++)
		for (uint16_t kernel = 0; kernel <= 3; kernel++)
			for (__u64 bits = 0; bits < 4096; bits++, count++) {
				const __u64 frames[] = { bits & 15,
							 (bits >> 4 & 15) << FRAME_OFFSET_BITS,
							 bits >> 8 };
				uint64_t hash = stack_hash(
					&(struct stack_shape){ kernel, 3 - kernel, end }, frames);

				map_put(&seen, &hash, NULL);
			}
	assert_int_equal(seen.count, count);
	map_clear(&seen);
}

static void an_idle_stack_is_withdrawn_one_drain_before_it_is_freed(void **state)
{
	uint64_t idle = announce(1), counted_late = announce(2);

	(void)state;
	stacks_forget(&stacks, NS_PER_S, false);
	stacks_forget(&stacks, 100 * NS_PER_S, false);
	assert_int_equal(slots[idle & announced.mask], 0);
	assert_non_null(stacks_find(&stacks, counted_late));
	stacks_forget(&stacks, 101 * NS_PER_S, false);
	assert_null(stacks_find(&stacks, idle));
	assert_non_null(stacks_find(&stacks, counted_late));
}

static void a_stack_that_finds_no_room_is_announced_again_later(void **state)
{
	uint64_t hash;
	__u64 frame = 0;

	(void)state;
	do
		hash = announce(++frame);
	while (stacks_find(&stacks, hash));
	assert_int_equal(slots[hash & announced.mask], 0);
	for (uint64_t drain = 1; drain <= 3; drain++)
		stacks_forget(&stacks, drain, false);
	assert_non_null(stacks_find(&stacks, announce(frame)));
}

static void a_process_that_fills_the_store_leaves_room_for_its_neighbours(void **state)
{
	const struct stack_shape shape = { .user_count = 1 };
	__u64 frame = 0;

	(void)state;
	while (stacks_find(&stacks, announce(++frame)))
		continue;
	for (uint32_t i = 0; i < 1000; i++, frame++)
		assert_non_null(stacks_add(&stacks, 2 + i % 3, &shape, &frame));
	assert_null(stacks_find(&stacks, announce(frame)));
}

/* Adds 3 ns for each of 10,000 threads, and returns the weight that has kept its stack. */
static uint64_t overfill(struct window *window, uint32_t processes, uint32_t cgroups)
{
	struct known_stack *stack = stacks_find(&stacks, announce(1));
	uint64_t total_ns = 0, kept_ns = 0;

	for (uint32_t tid = 1; tid <= 10000; tid++)
		window_add(window,
			   &(struct sample_key){ .process.pid = 1 + tid % processes,
						 .tid = tid,
						 .cgroup_id = tid % cgroups },
			   stack, NULL, &(struct weights){ .ns = { 3 } });
	array_foreach(entry, &window->entries) {
		total_ns += entry->weights.ns[0];
		kept_ns += entry->sample.stack ? entry->weights.ns[0] : 0;
	}
	assert_int_equal(total_ns, 30000);
	assert_true(window_is_filling(window));
	assert_true(window->entries.count * sizeof(struct window_entry) +
			    map_size_bytes(&window->indexes) <=
		    window->limit_bytes);
	return kept_ns;
}

static void a_full_window_sheds_threads_before_stacks_and_keeps_its_total(void **state)
{
	struct window *few = window_new(0, 0, 64 << 10), *many = window_new(0, 0, 64 << 10);
	struct window *alike = window_new(0, 0, 64 << 10);

	(void)state;
	assert_int_equal(overfill(few, 10, 1), 30000);
	assert_int_equal(few->shed_labels, LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_CPU));
	assert_int_equal(overfill(alike, 10000, 1), 30000);
	assert_int_equal(alike->shed_labels,
			 few->shed_labels | LABEL_BIT(LABEL_THREAD) | LABEL_BIT(LABEL_PID));
	assert_in_range(overfill(many, 10000, 10000), 1, 29999);
	assert_true(many->has_unlabelled_time);
	assert_false(alike->has_unlabelled_time);
	window_free(few);
	window_free(alike);
	window_free(many);
}

static void a_process_that_fills_a_window_costs_its_neighbours_nothing(void **state)
{
	struct window *window = window_new(0, 0, 64 << 10);
	const struct weights weights = { .ns = { 1 } };

	(void)state;
	for (__u64 frame = 1; frame < 2000; frame++)
		window_add(window, &(struct sample_key){ .process.pid = 1, .tid = 1 },
			   stacks_find(&stacks, announce(frame)), NULL, &weights);
	for (uint32_t tid = 2; tid < 10; tid++) {
		window_add(window, &(struct sample_key){ .process.pid = 2, .tid = tid },
			   stacks_find(&stacks, announce(1)), NULL, &weights);

		const struct thread_sample *kept =
			&window->entries.items[window->entries.count - 1].sample;

		assert_int_equal(kept->key.tid, tid);
		assert_non_null(kept->stack);
	}
	assert_false(window->has_unlabelled_time);
	window_free(window);
}

static void weight_that_the_kernel_lost_sheds_no_labels(void **state)
{
	struct window *window = window_new(0, 0, 64 << 10);

	(void)state;
	window_add_unlabelled(window, LOSS_BEHIND, &(struct weights){ .ns = { 5 } });
	assert_int_equal(window->shed_labels, 0);
	assert_true(window->has_unlabelled_time);
	assert_int_equal(sample_key_loss(&window->entries.items[0].sample.key), LOSS_BEHIND);
	window_free(window);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(stacks_that_differ_in_any_way_differ_in_their_hash,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			an_idle_stack_is_withdrawn_one_drain_before_it_is_freed, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_stack_that_finds_no_room_is_announced_again_later,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_full_window_sheds_threads_before_stacks_and_keeps_its_total, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			a_process_that_fills_the_store_leaves_room_for_its_neighbours, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			a_process_that_fills_a_window_costs_its_neighbours_nothing, set_up,
			tear_down),
		cmocka_unit_test(weight_that_the_kernel_lost_sheds_no_labels),
	};

	return cmocka_run_group_tests_name("stacks", tests, NULL, NULL);
}
