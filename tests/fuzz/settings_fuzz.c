/* The files that an operator writes. An input is a byte that chooses one, and its text. */
#include "../unit/sample_history.h"
#include "base/text_file.h"
#include "cli/config.h"
#include "cli/options.h"
#include "collector/wait/explainer.h"
#include "fuzz.h"

enum {
	CONFIG,
	RULES,
	SECRET,
	KINDS
};

static void add_lines(int kind, const char *path)
{
	auto_buffer text = { 0 };

	require(buffer_read_file(&text, path, SIZE_MAX) == 0);
	for (char *rest = text.data; rest;) {
		auto_buffer seed = { 0 };

		buffer_printf(&seed, "%c%s\r\n", kind, strsep(&rest, "\n"));
		fuzz_add_seed(&seed);
	}
}

void fuzz_seed(void)
{
	static const char *const values[] = { "19",       "true",    "'1.5 GB' # text",
					      "7D",       "512Mi",   "99 Hz",
					      "[::1]:80", "unix:/a", "https://a.example/b",
					      "a=b" };

	for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++)
		for (size_t i = 0; flag->commands & FLAGS_SERVE && i < COUNT_OF(values); i++) {
			auto_buffer seed = { 0 };

			buffer_printf(&seed, "%c[serve]\n%s = %s\n", CONFIG, flag->name, values[i]);
			fuzz_add_seed(&seed);
		}
	add_lines(RULES, "fuzz/samples/idle.rules");
}

static int check_config(const char *path, struct buffer *problem)
{
	char *words[] = { "serve", "--config", (char *)path, NULL };
	auto_settings settings = { 0 };

	require(options_parse(command_find("serve"), 3, words, &settings, problem) == 0);

	int r = config_read(&settings, problem);

	require(r == 0 || strstr(problem->data, path));
	return r ?: config_check(&settings, problem);
}

static int check_rules(const char *path, struct buffer *problem)
{
	static struct profile *window;
	scoped(explainer) *explainer = NULL;
	int r = explainer_new(path, &explainer, problem);
	size_t count;

	require(r == 0 || strstr(problem->data, path));
	window = window ?: rig_window(RIG_START_UNIX_NS, NS_PER_S, 1);
	for (const struct profile_sample *sample = profile_get_samples(window, &count);
	     r == 0 && count--; sample++)
		require(explainer_explain(explainer, window, sample->stack,
					  profile_get_labels(window, sample->labels),
					  (struct wait_facts){ 0 })
				.reason <= REASON_OTHER);
	return r;
}

static int check_secret(const char *path, struct buffer *problem)
{
	auto_free char *secret = NULL;
	int r = text_file_read_secret(path, "the token", &secret, problem);

	require(r < 0 || (*secret && *secret != ' ' && fuzz_is_printable(secret)));
	return r;
}

void fuzz_run(struct cursor input)
{
	static int (*const checks[KINDS])(const char *path, struct buffer *problem) = {
		[CONFIG] = check_config, [RULES] = check_rules, [SECRET] = check_secret
	};
	size_t kind = cursor_unsigned(&input, 1) % KINDS;
	auto_buffer problem = { 0 };
	int r = checks[kind](fuzz_path(input), &problem);

	require(r <= 0 && !r == !problem.size);
}
