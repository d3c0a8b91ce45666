#include "cli/options.h"

#include <glib.h>

#include "cli/typed.h"
#include "server/query/help.h"

static char *join(const char *separator, const char *const *words)
{
	return words && *words ? g_strjoinv(separator, (char **)words) : NULL;
}

static char *make_help(const char *summary, const char *values, const char *default_value)
{
	struct buffer help = { 0 };

	buffer_printf(&help, "%c%s", g_ascii_toupper(*summary), summary + 1);
	if (values)
		buffer_printf(&help, ": %s", values);
	if (default_value)
		buffer_printf(&help, " (default %s)", default_value);
	return help.data;
}

static void add_flag(struct options *options, const struct flag *flag)
{
	auto_free char *values = join(", ", flag->choices);
	auto_free char *summary =
		xasprintf("%s%s", flag->help, flag->is_repeatable ? "; repeatable" : "");

	array_push(&options->list,
		   (struct command_option){ .name = xstrdup(flag->name),
					    .value_name = g_strdup(flag->value_name),
					    .help = make_help(summary, values, flag->default_value),
					    .choices = join(" ", flag->choices),
					    .flag = flag });
}

static void add_parameter(void *context, const struct query_help *help)
{
	struct options *options = context;
	const char *values = typed_is_time(help->name) ? TYPED_TIMES : help->values;

	/* For `dwell record`, --pid is the scope. */
	array_foreach(option, &options->list)
		if (strcmp(option->name, help->name) == 0)
			return;
	array_push(&options->list,
		   (struct command_option){
			   .name = g_strdelimit(xstrdup(help->name), "_", '-'),
			   .value_name = xstrdup(help->value_name),
			   .help = make_help(help->summary, values, help->default_value),
			   .choices = join(" ", help->choices),
			   .parameter = xstrdup(help->name),
			   .filter_group = help->is_filter ? help->group : 0 });
}

struct options options_list(const struct command *command)
{
	struct options options = { 0 };

	for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++)
		if (flag->commands & command->flags)
			add_flag(&options, flag);
	if (command->parameters)
		query_describe(command->parameters, add_parameter, &options);
	return options;
}

void options_clear(struct options *options)
{
	array_foreach(option, &options->list) {
		free(option->name);
		free(option->value_name);
		free(option->help);
		free(option->choices);
		free(option->parameter);
	}
	array_free(&options->list);
}

static void list_filters(const struct options *options, unsigned group, struct buffer *names)
{
	array_foreach(option, &options->list) {
		if (option->filter_group != group)
			continue;
		buffer_printf(names, "%s--%s", names->size ? ", " : "", option->name);
		if (option->choices)
			buffer_printf(names, " (%s)", option->choices);
	}
}

void options_explain(const struct command *command,
		     void (*visit)(const char *usage, const char *help))
{
	auto_options options = options_list(command);
	auto_buffer labels = { 0 };

	array_foreach(option, &options.list) {
		auto_buffer usage = { 0 };

		if (option->filter_group)
			continue;
		if (option->flag && option->flag->letter)
			buffer_printf(&usage, "-%s, ", option->flag->letter);
		buffer_printf(&usage, "--%s", option->name);
		if (option->value_name)
			buffer_printf(&usage, " %s", option->value_name);
		visit(usage.data, option->help);
	}
	list_filters(&options, QUERY_FILTERS, &labels);
	if (!labels.size)
		return;

	auto_free char *help =
		xasprintf("Keep, or exclude, what has this label; repeating one means \"or\": %s",
			  labels.data);

	visit("--LABEL VALUE, --LABEL!=VALUE", help);
	if (command->parameters->groups & QUERY_BASE_LABELS)
		visit("--base-LABEL VALUE, --base-LABEL!=VALUE",
		      "The same for the profile to subtract");
}
