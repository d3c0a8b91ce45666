/* Random mixes of awkward pieces, in every string that a profile has. */
#include <glib.h>
#include <json-c/json.h>

#include "sample_profiles.h"
#include "server/render/report.h"

static const char *const pieces[] = {
	"\"",   "'",        "\\",   ",",        ";",        " ",      "\n", "\r",      "\t",
	"=",    "+",        "-",    "@",        "<script>", "]]>",    "&",  "%s%n",    "\033[2J",
	"\x7f", "\xc2\x9b", "\xff", "\xe2\x80", "\u2028",   "\uffff", "名", "e\u0301", "a",
};

static char *draw_text(void)
{
	struct buffer text = { 0 };

	for (long left = random() % 8 ? 1 + random() % 5 : 300; left; left--)
		buffer_printf(&text, "%s", pieces[random() % COUNT_OF(pieces)]);
	return text.data;
}

static uint32_t draw_string(struct profile *profile)
{
	auto_free char *text = draw_text();

	return profile_intern_string(profile, text);
}

static uint32_t draw_location(struct profile *profile)
{
	struct profile_module module = { draw_string(profile), draw_string(profile) };
	struct profile_function function = { .name = draw_string(profile),
					     .file = draw_string(profile) };
	struct profile_location location = { .module = profile_intern_module(profile, &module),
					     .kind = random() % (FRAME_GENERATED + 1) };
	struct profile_line line = { profile_intern_function(profile, &function), random() % 2 };

	return profile_intern_location(profile, &location, &line, 1);
}

static struct profile *draw_profile(void)
{
	struct profile *profile = profile_new();
	auto_free char *comment = draw_text();

	profile_add_comment(profile, "%s", comment);
	for (int i = 0; i < 4; i++) {
		uint32_t stack[] = { draw_location(profile), draw_location(profile) };
		struct label_set labels = { 0 };

		for (int key = 0; key < LABEL_COUNT; key++)
			labels.values[key] = draw_string(profile);
		profile_add(profile, profile_intern_stack(profile, stack, 2), &labels, 1, 1000);
	}
	return profile;
}

static void check_printable(const char *text, bool allows_tabs)
{
	assert_true(g_utf8_validate(text, -1, NULL));
	assert_null(strstr(text, "\u2028"));
	for (const char *at = text; *at; at = g_utf8_next_char(at))
		assert_true(*at == '\n' || (*at == '\t' && allows_tabs) ||
			    !g_unichar_iscntrl(g_utf8_get_char(at)));
}

/* Every row has the header's number of fields, and only a number starts like a formula. */
static void check_csv(char *text)
{
	const char *field =
		"(?:-?\\d+|\"(?! *[-=+@])(?:[^\"\\n]|\"\")*+\"|(?![-=+@])[^\",; \\n]*+)";
	int commas = 0;

	for (const char *at = text; *at != '\n'; at++)
		commas += *at == ',';

	auto_free char *rows = xasprintf("^(?:(?:%s,){%d}%s\\n)++$", field, commas, field);

	assert_true(g_regex_match_simple(rows, text, 0, 0));
}

static void count_script(GMarkupParseContext *context, const char *name, const char **keys,
			 const char **values, void *count, GError **error)
{
	(void)context, (void)keys, (void)values, (void)error;
	*(int *)count += strcmp(name, "script") == 0;
}

static void check_svg(char *text)
{
	static const GMarkupParser parser = { .start_element = count_script };
	int scripts = 0;
	g_autoptr(GMarkupParseContext) context =
		g_markup_parse_context_new(&parser, 0, &scripts, NULL);

	assert_true(g_markup_parse_context_parse(context, text, -1, NULL));
	assert_true(g_markup_parse_context_end_parse(context, NULL));
	assert_int_equal(scripts, 1);
	assert_null(strstr(text, "\uffff"));
}

static void check_speedscope(char *text)
{
	struct json_object *file = json_tokener_parse(text);

	assert_int_equal(json_object_object_length(file), 5);
	json_object_put(file);
}

/* Outside its strings, the graph has only its own syntax. */
static void check_dot(char *text)
{
	assert_true(g_regex_match_simple(
		"^(?:[][\\w\\s=,.;{}+>-]++|\"(?:[^\"\\\\\\n]++|\\\\[\"\\\\nl])*+\")*+$", text, 0,
		0));
}

static void check_folded(char *text)
{
	assert_true(
		g_regex_match_simple("^(?:[^;\\n]+;[^;\\n]+;[^;\\n]+ \\d+\\n){4,8}$", text, 0, 0));
}

static void every_string_stays_text_in_every_format(void **state)
{
	static const struct {
		const char *format;
		void (*check)(char *text);
	} checks[] = {
		{ "text", NULL },           { "csv", check_csv },
		{ "svg", check_svg },       { "dot", check_dot },
		{ "folded", check_folded }, { "speedscope", check_speedscope },
	};

	(void)state;
	for (unsigned seed = 1; seed <= 40; seed++) {
		srandom(seed);

		scoped(profile) *profile = draw_profile(), *base = draw_profile();
		auto_free char *name = draw_text();
		struct profile_type type = { name,
					     .kind = seed % 2,
					     .states = LABEL_ANY_STATE,
					     .count_name = name,
					     .weight_name = name,
					     .unit = name };
		struct rendering rendering = { profile, &type, seed % 3 ? NULL : base, report_table,
					       .columns = seed % 4 ? 0 : seed };

		for (size_t i = 0; i < COUNT_OF(checks); i++) {
			const struct format *format = format_find(checks[i].format);

			for (rendering.report = report_table; rendering.report->name;
			     rendering.report++) {
				auto_buffer out = { 0 };

				assert_int_equal(format->render(&rendering, &out), 0);
				check_printable(out.data, checks[i].check == check_dot);
				if (checks[i].check)
					checks[i].check(out.data);
				if (!format->takes_report)
					break;
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_string_stays_text_in_every_format),
	};

	return cmocka_run_group_tests_name("odd_names", tests, NULL, NULL);
}
