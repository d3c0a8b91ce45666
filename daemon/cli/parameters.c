#include "cli/parameters.h"

#include <errno.h>
#include <glib.h>

#include "base/clock.h"
#include "server/query/words.h"
#include "server/render/endings.h"

/* Beyond the time that is profiled. Weeks of history take a while to merge. */
#define PATIENCE_NS (300 * NS_PER_S)

static void add_valid(struct query *query, const char *name, const char *value)
{
	auto_buffer problem = { 0 };

	query_add(query, name, value, &problem);
}

void parameters_copy(const struct settings *settings, struct query *query)
{
	query->kind = settings->parameters.kind;
	array_foreach(argument, &settings->parameters.arguments)
		add_valid(query, argument->name, argument->value);
}

void parameters_suggest(struct query *query, const char *name, const char *value)
{
	if (!query_get(query, name))
		add_valid(query, name, value);
}

static int refuse_ending(const struct settings *settings, const char *ending)
{
	struct words words = { 0 };
	auto_buffer problem = { 0 };

	for (const struct format *format = format_table; format->name; format++)
		array_push(&words.list, format->extensions[0]);
	buffer_printf(&problem, "dwell writes no %s files; end the name of -o in ", ending);
	words_print(&words, "", &problem);
	buffer_printf(&problem, " (a browser opens .svg), or give --format");
	return command_refuse(settings, problem.data);
}

int parameters_suggest_format(const struct settings *settings, struct query *query,
			      const char *path)
{
	bool is_file = path && strcmp(path, "-") != 0;
	const char *foreign_ending = is_file ? endings_find_foreign(path) : NULL;
	const struct format *format = is_file ? format_for_path(path) : NULL;
	const char *fallback = is_file && !query_get(query, "report") ? "pprof" : "text";

	if (foreign_ending && !query_get(query, "format"))
		return refuse_ending(settings, foreign_ending);
	parameters_suggest(query, "format", format ? format->name : fallback);
	return 0;
}

int parameters_finish(const struct settings *settings, struct query *query)
{
	auto_buffer problem = { 0 };

	return query_finish(query, &problem) < 0 ? command_refuse(settings, problem.data) : 0;
}

char *parameters_target(const struct query *query, const char *route)
{
	struct buffer target = { 0 };

	buffer_printf(&target, "%s", route);
	array_foreach(argument, &query->arguments) {
		auto_free char *value = g_uri_escape_string(argument->value, NULL, false);

		buffer_printf(&target, "%c%s=%s", strchr(target.data, '?') ? '&' : '?',
			      argument->name, value);
	}
	return target.data;
}

int parameters_fetch(const struct query *query, struct client *client, const char *route,
		     struct buffer *body)
{
	auto_free char *target = parameters_target(query, route);
	int r = client_get(client, target, query->span.next_ns + PATIENCE_NS, body);

	return r == -EINVAL ? EXIT_USAGE : r;
}
