#include "server/http/routes/packed.h"

#include <inttypes.h>

#include "sample_profiles.h"

static json_object *item(json_object *root, const char *key, size_t index)
{
	json_object *found = json_object_array_get_idx(json_object_object_get(root, key), index);

	assert_non_null(found);
	return found;
}

static size_t number(json_object *root, const char *key, size_t index)
{
	return (size_t)json_object_get_int64(item(root, key, index));
}

static const char *field(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static size_t take_number(const char **digits)
{
	size_t value = 0;

	while (**digits >= '_')
		value = value * 32 + (size_t)(*(*digits)++ - '_');
	assert_in_range(**digits, '0', '0' + 31);
	return value * 32 + (size_t)(*(*digits)++ - '0');
}

/* Reads the reply as the page does. Each line is "KIND NAME;KIND NAME WEIGHT/COUNT". */
static char *unpack(const struct profile *profile, const struct profile *base, const char *weights,
		    const char *counts)
{
	struct reply reply = { 0 };
	struct buffer text = { 0 };
	ARRAY(size_t) path = { 0 };

	api_reply(&reply, packed_profile(profile, base));

	json_object *root = json_tokener_parse(reply.body.data);
	size_t stack_count = json_object_array_length(json_object_object_get(root, weights));
	const char *digits = field(root, "stacks");

	buffer_printf(&text, "\n");
	for (size_t stack = 0; stack < stack_count; stack++) {
		size_t shared = take_number(&digits);

		assert_true(shared <= path.count);
		path.count = shared;
		for (size_t left = take_number(&digits); left; left--)
			array_push(&path, take_number(&digits));
		array_foreach(frame, &path) {
			json_object *function =
				item(root, "functions", number(root, "frames", 3 * *frame));

			buffer_printf(&text, "%s%s %s", frame == path.items ? "" : ";",
				      field(function, "kind"), field(function, "name"));
		}
		buffer_printf(&text, " %zu/%zu\n", number(root, weights, stack),
			      number(root, counts, stack));
	}
	assert_string_equal(digits, "");
	json_object_put(root);
	array_free(&path);
	reply_clear(&reply);
	return text.data;
}

static void stacks_start_with_their_process_and_waits_end_with_their_reason(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	sample_add(profile, "main@a work@a", "comm=main tid=1 state=running", 5);
	sample_add(profile, "main@a work@a", "comm=main tid=2 state=running", 9007199254740);
	sample_add(profile, "main@a work@a", "comm=main state=blocked reason=lock", 7);
	sample_add(profile, "main@a", "comm=main state=running", 1);

	auto_free char *text = unpack(profile, NULL, "weights", "counts");

	assert_contains(text, "\nprocess main;native main 1/1\n");
	assert_contains(text, "\nprocess main;native main;native work 9007199254745/2\n");
	assert_contains(text, "\nprocess main;native main;native work;blocked blocked: lock 7/1\n");
}

static void a_wide_fan_of_calls_keeps_each_function(void **state)
{
	enum {
		CALLEES = 1100 /* so that frames take one, two and three digits */
	};
	scoped(profile) *profile = profile_new();

	(void)state;
	for (int i = 1; i <= CALLEES; i++) {
		auto_free char *stack = xasprintf("main@a f%d@a", i);

		sample_add(profile, stack, "comm=a state=running", i);
	}

	auto_free char *text = unpack(profile, NULL, "weights", "counts");

	for (int i = 1; i <= CALLEES; i++) {
		auto_free char *line = xasprintf("\nprocess a;native main;native f%d %d/1\n", i, i);

		assert_contains(text, line);
	}
}

static void numbers_of_any_size_and_count_are_written_whole(void **state)
{
	int64_t numbers[1000] = { 0, 9, 10, -1, INT64_MAX, INT64_MIN };
	auto_buffer expected = { 0 };

	(void)state;
	srandom(2);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		numbers[i] = i < 6 ? numbers[i] : (random() << 32 | random()) >> random() % 63;
		buffer_printf(&expected, "%c%" PRId64, i ? ',' : '[', numbers[i]);
	}
	buffer_printf(&expected, "]");

	json_object *array = api_numbers(numbers, COUNT_OF(numbers));

	assert_string_equal(json_object_get_string(array), expected.data);
	json_object_put(array);
}

static void a_base_of_another_build_shares_the_stacks(void **state)
{
	scoped(profile) *profile = profile_new();
	scoped(profile) *base = profile_new();

	(void)state;
	sample_add(base, "main@old gone@old", "comm=a state=runnable reason=cpu", 3);
	sample_add(base, "main@old", "comm=a state=runnable reason=cpu", 2);
	sample_add(profile, "main@new", "comm=a state=runnable reason=cpu", 5);

	auto_free char *now = unpack(profile, base, "weights", "counts");
	auto_free char *before = unpack(profile, base, "base_weights", "base_counts");

	assert_contains(now, "main;runnable runnable: cpu 5/1\n");
	assert_contains(now, "gone;runnable runnable: cpu 0/0\n");
	assert_contains(before, "main;runnable runnable: cpu 2/1\n");
	assert_contains(before, "gone;runnable runnable: cpu 3/1\n");
}

static void a_name_at_lines_of_two_programs_claims_neither_module(void **state)
{
	scoped(profile) *profile = profile_new();
	struct profile_function function = { .name = profile_intern_string(profile, "main") };
	struct profile_line line = { profile_intern_function(profile, &function), 0 };

	(void)state;
	for (const char *const *path = (const char *const[]){ "a", "b", NULL }; *path; path++) {
		struct profile_module module = { .path = profile_intern_string(profile, *path) };
		struct profile_location at = { .module = profile_intern_module(profile, &module) };

		line.line++;

		uint32_t location = profile_intern_location(profile, &at, &line, 1);

		profile_add(profile, profile_intern_stack(profile, &location, 1),
			    &(struct label_set){ 0 }, 1, 1);
	}

	json_object *root = packed_profile(profile, NULL);

	assert_string_equal(field(item(root, "functions", 0), "name"), "main");
	assert_string_equal(field(item(root, "functions", 0), "module"), "[several]");
	json_object_put(root);
}

static void a_name_in_two_languages_keeps_the_kind_of_each(void **state)
{
	scoped(profile) *profile = profile_new();
	struct profile_function function = { .name = profile_intern_string(profile, "main") };
	struct profile_module module = { .path = profile_intern_string(profile, "a") };
	uint32_t stack[2];

	(void)state;
	for (uint32_t i = 0; i < COUNT_OF(stack); i++) {
		struct profile_line line = { profile_intern_function(profile, &function), i + 1 };
		struct profile_location at = { .module = profile_intern_module(profile, &module),
					       .kind = i ? FRAME_NATIVE : FRAME_INTERPRETED };

		stack[i] = profile_intern_location(profile, &at, &line, 1);
	}
	profile_add(profile, profile_intern_stack(profile, stack, 2), &(struct label_set){ 0 }, 1,
		    1);

	auto_free char *text = unpack(profile, NULL, "weights", "counts");

	assert_contains(text, ";native main;interpreted main 1/1\n");
}

static void random_stacks_each_come_once_with_their_whole_weight(void **state)
{
	enum {
		DEPTH = 8,
		PATHS = 1 << (DEPTH + 1)
	};

	(void)state;
	srandom(6);
	for (int round = 0; round < 40; round++) {
		scoped(profile) *profile = profile_new();
		char *lines[PATHS] = { 0 };
		int64_t weights[PATHS] = { 0 }, counts[PATHS] = { 0 }, line_count = 0;

		/* The bits of a path below its highest choose between two functions. */
		for (int i = 0; i < round * 5; i++) {
			long path = 2 + random() % (PATHS - 2), weight = 1 + random();
			auto_buffer stack = { 0 };
			auto_free char *labels =
				xasprintf("comm=a state=running tid=%ld", random() % 3);
			struct buffer line = { 0 };

			buffer_printf(&line, "\nprocess a");
			for (long rest = path; rest > 1; rest /= 2) {
				buffer_printf(&stack, "%sf%ld@m", stack.size ? " " : "", rest % 2);
				buffer_printf(&line, ";native f%ld", rest % 2);
			}
			sample_add(profile, stack.data, labels, weight);
			free(lines[path]);
			lines[path] = line.data;
			weights[path] += weight;
			line_count += !counts[path]++;
		}

		auto_free char *text = unpack(profile, NULL, "weights", "counts");

		for (int path = 0; path < PATHS; path++) {
			auto_free char *start = lines[path];
			auto_free char *line = xasprintf("%s %" PRId64 "/%" PRId64 "\n",
							 start ?: "", weights[path], counts[path]);

			if (start)
				assert_contains(text, line);
		}
		for (const char *at = text + 1; *at; at++)
			line_count -= *at == '\n';
		assert_int_equal(line_count, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_start_with_their_process_and_waits_end_with_their_reason),
		cmocka_unit_test(a_base_of_another_build_shares_the_stacks),
		cmocka_unit_test(a_name_at_lines_of_two_programs_claims_neither_module),
		cmocka_unit_test(a_wide_fan_of_calls_keeps_each_function),
		cmocka_unit_test(a_name_in_two_languages_keeps_the_kind_of_each),
		cmocka_unit_test(numbers_of_any_size_and_count_are_written_whole),
		cmocka_unit_test(random_stacks_each_come_once_with_their_whole_weight),
	};

	return cmocka_run_group_tests_name("packed", tests, NULL, NULL);
}
