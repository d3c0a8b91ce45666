/* A command line. An input is the command's name and its words, with a line break after each. */
#include <errno.h>
#include <glib.h>

#include "cli/options.h"
#include "fuzz.h"

void fuzz_seed(void)
{
	static const char *const values[] = { "02:30",
					      "2026-10-25 02:30:00.5 CEST",
					      "Sat Jan  2 10:15:00 2027 +0200",
					      "yesterday at 3pm",
					      "2 hours ago",
					      "20270102",
					      "1H30M",
					      "512Mi",
					      "10 %",
					      "Off-CPU",
					      "a.svg.gz" };

	for (const struct command *command = command_table; command->name; command++) {
		auto_options options = options_list(command);

		array_foreach(option, &options.list)
			for (size_t i = 0; !option->filter_group && i < COUNT_OF(values); i++) {
				auto_buffer seed = { 0 };

				buffer_printf(&seed, "%s\n--%s\n%s", command->name, option->name,
					      values[i]);
				if (strcmp(option->name, "to") == 0)
					buffer_printf(&seed, "\n--from\n23:50");
				fuzz_add_seed(&seed);
			}
	}
}

/* The daemon, in whatever zone, must take each parameter that the command would send. */
static void check_parameters(const struct query *sent)
{
	auto_query received = { .kind = sent->kind };
	auto_buffer problem = { 0 };

	array_foreach(argument, &sent->arguments)
		require(query_add(&received, argument->name, argument->value, &problem) == 0);
}

void fuzz_run(struct cursor input)
{
	auto_free char *text = fuzz_text(input);
	g_auto(GStrv) words = g_strsplit(text, "\n", 0);
	const struct command *command = command_find(words[0] ?: "");
	auto_settings settings = { 0 };
	auto_buffer problem = { 0 };

	if (!command)
		return;
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);

	int r = options_parse(command, (int)g_strv_length(words), words, &settings, &problem);

	require(r == 0 ? !problem.size : r == -EINVAL && problem.size);
	check_parameters(&settings.parameters);
}
