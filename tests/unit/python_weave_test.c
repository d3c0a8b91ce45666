/* Stacks are written leaf first, a letter to a frame. Python's are lower case, with / for an entry,
 * ! for the GIL and ~ for a cut. Of native ones, E and S are the two kinds of evaluator, I is the
 * rest of the interpreter and G is greenlet. A stack that ends with ? is truncated. */
#include "unit.h"

#include <ctype.h>
#include <string.h>

#include "collector/runtimes/python/python_weave.h"

static const char marks[] = "!/~", role_letters[] = "IESG";

static uint64_t frame_of(char letter)
{
	const char *mark = strchr(marks, letter);

	if (mark)
		return PYTHON_AT_GIL + (mark - marks);
	return islower(letter) ? frame_of_runtime(RUNTIME_python, letter) : (uint64_t)letter;
}

static const char *weave(const char *text)
{
	static char result[MAX_FRAMES + 2];
	struct stack stack = { .shape = { .kernel_count = 1, .end = WALK_ROOT }, .frames = { -1 } };
	uint8_t roles[MAX_FRAMES] = { 0 };
	char *out = result;

	for (; *text && *text != '?'; text++) {
		const char *role = strchr(role_letters, *text);

		stack.frames[++stack.shape.user_count] = frame_of(*text);
		roles[stack.shape.user_count] = role ? role - role_letters + 1 : PYTHON_ROLE_NONE;
	}
	stack.shape.end = *text ? WALK_NO_RULE : WALK_ROOT;
	python_weave(&stack, roles);
	assert_int_equal(stack.frames[0], -1);
	for (size_t i = 1; i <= stack.shape.user_count; i++)
		*out++ = (char)(stack.frames[i] == PYTHON_AT_GIL ? '!' : stack.frames[i]);
	memcpy(out, stack.shape.end == WALK_ROOT ? "\0" : "?", 2);
	return result;
}

static void groups_take_their_evaluators_places(void **state)
{
	(void)state;
	assert_string_equal(weave("ab/c/IEICIEIR"), "IabCcIR");
	assert_string_equal(weave("abcISISICISIR"), "IabCcIR");
	assert_string_equal(weave("!a/CIEIR"), "!CIaIR");
	assert_string_equal(weave("!CIR"), "!CIR");
}

static void an_evaluator_between_frames_shifts_nothing(void **state)
{
	(void)state;
	assert_string_equal(weave("a/b/EICEICEIR"), "EICaCbIR");
	assert_string_equal(weave("abISICSICSIR"), "ISICaCbIR");
	assert_string_equal(weave("/a/EICEIR"), "ICaIR");
}

static void a_greenlet_keeps_its_creators_evaluators(void **state)
{
	(void)state;
	assert_string_equal(weave("a/EIGIEIR"), "aIGIEIR");
}

static void python_frames_outlast_a_truncated_native_walk(void **state)
{
	(void)state;
	assert_string_equal(weave("a/bc/ECI?"), "aCbc?");
	assert_string_equal(weave("ab/C?"), "Cab?");
}

static void a_cut_leaves_no_false_root(void **state)
{
	(void)state;
	assert_string_equal(weave("a/bc~ECEIEIR"), "aCbc?");
	assert_string_equal(weave("~IEIR"), "IEIR");
}

static void every_python_frame_stays_in_its_order(void **state)
{
	(void)state;
	srandom(1);
	for (int round = 0; round < 20000; round++) {
		char text[64] = { 0 }, expected[32] = { 0 }, found[32] = { 0 }, *at = text;

		for (size_t i = random_below(12); i > 0; i--) {
			*at++ = expected[strlen(expected)] = (char)('a' + i);
			if (random_below(2))
				*at++ = '/';
		}
		if (random_below(4) == 0)
			*at++ = '~';
		for (size_t i = random_below(20); i > 0; i--)
			*at++ = "IESGC?"[random_below(i > 1 ? 5 : 6)];
		for (const char *letter = weave(text); *letter; letter++) {
			assert_true(isgraph(*letter));
			if (islower(*letter))
				found[strlen(found)] = *letter;
		}
		assert_string_equal(found, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(groups_take_their_evaluators_places),
		cmocka_unit_test(an_evaluator_between_frames_shifts_nothing),
		cmocka_unit_test(a_greenlet_keeps_its_creators_evaluators),
		cmocka_unit_test(python_frames_outlast_a_truncated_native_walk),
		cmocka_unit_test(a_cut_leaves_no_false_root),
		cmocka_unit_test(every_python_frame_stays_in_its_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
