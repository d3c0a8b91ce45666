#include <errno.h>
#include <locale.h>
#include <wchar.h>

#include "collector/workers/worker_reply.h"
#include "object/naming.h"
#include "object_fixture.h"

enum {
	PLACES = 4
};

static void encode_sample(const char *name, struct buffer *out)
{
	const struct object_line lines[] = { { NULL, "_Z1fv", "/src/f.cc", 3, 1 },
					     { name, "outer", NULL, 9, 8 } };
	auto_naming naming = { 0 };

	for (uint64_t i = 1; i <= PLACES; i++)
		array_push(&naming.places,
			   (struct naming_place){ i * 16, i * 8, .is_loaded = true });
	naming_select(&naming, NAMING_WITHOUT_NAME);
	naming_set(&naming, 0, lines, 2);
	naming_set(&naming, 2, lines + 1, 1);
	naming_encode(&naming, out);
}

static struct object_names *decode(const struct buffer *reply)
{
	/* An exact copy, so that the sanitizer sees any read past its end. */
	auto_free char *bytes = xmemdup(reply->data, reply->size);
	auto_naming naming = { 0 };

	return naming_decode(&naming, bytes, reply->size, PLACES) < 0 ? NULL
								      : naming_export(&naming);
}

static void names_cross_as_printable_utf8(void **state)
{
	static const char *const cases[][2] = {
		{ "größe·𝛑", "größe·𝛑" },  { "a\033[2J\n\x7f", "a?[2J??" },
		{ "\xc2\x9b", "??" },      { "\xc0\xaf\xff", "???" },
		{ "\xed\xa0\x80", "???" }, { "cut\xe2\x82", "cut??" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_buffer reply = { 0 };

		encode_sample(cases[i][0], &reply);

		scoped(object_names) *names = decode(&reply);

		assert_string_equal(names->places[0].lines[0].name, "f()");
		assert_string_equal(names->places[0].lines[1].name, cases[i][1]);
		assert_int_equal(names->places[1].line_count, 0);
	}
}

static char *cut_name_with(char letter)
{
	auto_free char *name = xasprintf("%*c%*s", NAMING_MAX_STRING_BYTES + 1, letter,
					 NAMING_MAX_STRING_BYTES, "x");
	auto_buffer reply = { 0 };

	encode_sample(name, &reply);

	scoped(object_names) *names = decode(&reply);

	return xstrdup(names->places[2].lines->name);
}

static void long_names_are_cut_and_stay_apart(void **state)
{
	auto_free char *one = cut_name_with('a'), *same = cut_name_with('a');
	auto_free char *other = cut_name_with('b');

	(void)state;
	assert_int_equal(strlen(one), NAMING_MAX_STRING_BYTES);
	assert_string_equal(one, same);
	assert_string_not_equal(one, other);
}

static void assert_printable(const char *text)
{
	wchar_t wide[NAMING_MAX_STRING_BYTES];
	size_t length = mbstowcs(wide, text, COUNT_OF(wide));

	assert_in_range(length, 0, COUNT_OF(wide));
	for (size_t i = 0; i < length; i++)
		assert_true(wide[i] >= ' ' && (wide[i] < 0x7f || wide[i] >= 0xa0));
}

static void assert_sound(const struct object_names *names)
{
	assert_int_equal(names->count, PLACES);
	for (const struct object_place *place = names->places; place < names->places + PLACES;
	     place++) {
		assert_true(place->function_start <= place->address);
		for (size_t i = 0; i < place->line_count; i++) {
			assert_true(place->lines[i].name[0]);
			assert_printable(place->lines[i].name);
			assert_printable(place->lines[i].system_name);
			assert_printable(place->lines[i].file);
		}
	}
}

static void mutated_names_are_refused_or_sound(void **state)
{
	int accepted = 0, rounds = 50000;

	(void)state;
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	srandom(2);
	for (int i = 0; i < rounds; i++) {
		auto_buffer reply = { 0 };

		encode_sample("größe", &reply);
		for (long left = 1 + random() % 3; left > 0; left--)
			reply.data[random() % reply.size] = (char)(random() >> random() % 32);
		if (random() % 10 == 0)
			reply.size = random() % reply.size;

		scoped(object_names) *names = decode(&reply);

		if (names)
			assert_sound(names);
		accepted += names != NULL;
	}
	assert_in_range(accepted, rounds / 10, rounds * 9 / 10);
}

static int check_report(const struct worker_report *sent, size_t size)
{
	auto_buffer reply = { 0 };
	struct worker_report report;

	buffer_append(&reply, sent, size);
	return worker_reply_take_report(&reply, &report);
}

static void nonsense_in_a_report_is_refused(void **state)
{
	struct worker_report report = { .result = -ESTALE };

	(void)state;
	assert_int_equal(check_report(&report, sizeof(report)), -ESTALE);
	assert_int_equal(check_report(&report, sizeof(report) - 1), -ENOEXEC);
	assert_int_equal(check_report(&(struct worker_report){ .result = 1 }, sizeof(report)),
			 -ENOEXEC);
	report = (struct worker_report){ .supplement.build_id = "../../etc" };
	assert_int_equal(check_report(&report, sizeof(report)), -ENOEXEC);
	report = (struct worker_report){ 0 };
	memset(report.supplement.path, 'x', sizeof(report.supplement.path));
	assert_int_equal(check_report(&report, sizeof(report)), -ENOEXEC);
}

static int check_info(struct object_info sent)
{
	struct object_info info;

	return worker_reply_read_info(&(struct buffer){ (char *)&sent, sizeof(sent), 0 }, &info);
}

static void identity_that_could_steer_a_path_is_refused(void **state)
{
	struct object_info endless = { 0 };

	(void)state;
	assert_int_equal(check_info((struct object_info){ .build_id = "0f", .debug_link = "a" }),
			 0);
	assert_int_equal(check_info((struct object_info){ .build_id = "0f/.." }), -ENOEXEC);
	assert_int_equal(check_info((struct object_info){ .debug_link = "../a" }), -ENOEXEC);
	memset(endless.build_id, 'a', sizeof(endless.build_id));
	assert_int_equal(check_info(endless), -ENOEXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_cross_as_printable_utf8),
		cmocka_unit_test(long_names_are_cut_and_stay_apart),
		cmocka_unit_test(mutated_names_are_refused_or_sound),
		cmocka_unit_test(nonsense_in_a_report_is_refused),
		cmocka_unit_test(identity_that_could_steer_a_path_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
