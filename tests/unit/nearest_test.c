#include "base/nearest.h"

#include "base/alloc.h"
#include "unit.h"

enum {
	NAME_COUNT = 60,
	NAME_BYTES = 24,
};

static void assert_nearest(const char *wanted, const char *expected)
{
	static const char *const names[] = { "read",
					     "bread",
					     "thread_main",
					     "write",
					     "shop::till::add",
					     "sched:sched_switch",
					     "syscalls:sys_enter_fsync",
					     "parse_header" };
	auto_nearest nearest = { .wanted = wanted };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		nearest_offer(&nearest, names[i]);
	assert_int_equal(nearest.best.count, NEAREST_COUNT);
	assert_string_equal(nearest.best.items->name, expected);
}

static void slips_parts_and_globs_are_understood(void **state)
{
	(void)state;
	assert_nearest("raed", "read");
	assert_nearest("WRITE", "write");
	assert_nearest("till::add", "shop::till::add");
	assert_nearest("sched/sched_switch", "sched:sched_switch");
	assert_nearest("sys_enter_fsnyc", "syscalls:sys_enter_fsync");
	assert_nearest("prase_*", "parse_header");
	assert_nearest("", "read");
}

static void draw(char *name, size_t length, unsigned letters)
{
	for (size_t i = 0; i < length; i++)
		name[i] = (char)('a' + random_below(letters));
	name[length] = '\0';
}

static void one_slip_leads_back_to_the_name(void **state)
{
	(void)state;
	srandom(1);
	for (int round = 0; round < 400; round++) {
		char names[NAME_COUNT][NAME_BYTES] = { 0 }, wanted[NAME_BYTES];
		auto_nearest nearest = { .wanted = wanted };

		for (size_t i = 0; i < NAME_COUNT; i++)
			draw(names[i], 10 + random_below(10), 26);

		const char *meant = names[random_below(NAME_COUNT)];
		size_t at = random_below(strlen(meant) - 1);

		memcpy(wanted, meant, NAME_BYTES);
		if (round % 4 == 0)
			memcpy(wanted + at, meant + at + 1, NAME_BYTES - at - 1);
		if (round % 4 == 1)
			memcpy(wanted + at + 1, meant + at, NAME_BYTES - at - 1);
		if (round % 4 == 2)
			wanted[at] = '_';
		if (round % 4 == 3)
			wanted[at] = meant[at + 1], wanted[at + 1] = meant[at];
		for (size_t i = 0; i < NAME_COUNT; i++)
			nearest_offer(&nearest, names[i]);
		assert_string_equal(nearest.best.items->name, meant);
	}
}

/* A name that is offered alone is scored without any shortcut. */
static unsigned score_alone(const char *wanted, const char *name)
{
	auto_nearest nearest = { .wanted = wanted };

	nearest_offer(&nearest, name);
	return nearest.best.items->score;
}

static void order_and_repeats_do_not_matter(void **state)
{
	(void)state;
	srandom(2);
	for (int round = 0; round < 400; round++) {
		char names[NAME_COUNT][NAME_BYTES], wanted[NAME_BYTES];
		auto_nearest forward = { .wanted = wanted };
		auto_nearest backward = { .wanted = wanted };

		draw(wanted, 1 + random_below(8), 3);
		wanted[0] = round % 3 ? wanted[0] : '*';
		for (size_t i = 0; i < NAME_COUNT; i++)
			draw(names[i], 1 + random_below(12), 3);
		for (size_t i = 0; i < NAME_COUNT; i++) {
			nearest_offer(&forward, names[i]);
			nearest_offer(&backward, names[NAME_COUNT - 1 - i]);
			nearest_offer(&backward, names[random_below(NAME_COUNT)]);
		}
		for (size_t i = 0; i < NEAREST_COUNT; i++) {
			const struct near_name *kept = &forward.best.items[i];

			assert_string_equal(kept->name, backward.best.items[i].name);
			assert_int_equal(kept->score, score_alone(wanted, kept->name));
		}
	}
}

static void long_names_are_compared_by_their_start(void **state)
{
	char name[5000];
	auto_nearest nearest = { .wanted = name };

	(void)state;
	draw(name, sizeof(name) - 1, 26);
	nearest_offer(&nearest, "short");
	nearest_offer(&nearest, name);
	assert_string_equal(nearest.best.items->name, name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slips_parts_and_globs_are_understood),
		cmocka_unit_test(one_slip_leads_back_to_the_name),
		cmocka_unit_test(order_and_repeats_do_not_matter),
		cmocka_unit_test(long_names_are_compared_by_their_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
