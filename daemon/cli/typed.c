#include "cli/typed.h"

#include <glib.h>

#include "base/clock.h"
#include "cli/local_time.h"
#include "server/query/moment.h"
#include "server/query/words.h"

#define SEPARATORS "-_ "

/* The parameters that start and end each range. */
static const char *const ranges[][2] = { { "from", "to" }, { "base_from", "base_to" } };

bool typed_is_choice(const char *typed, const char *choice)
{
	for (;; typed++, choice++) {
		typed += strspn(typed, SEPARATORS);
		choice += strspn(choice, SEPARATORS);
		if (!*choice || g_ascii_tolower(*typed) != *choice)
			return !*choice && !*typed;
	}
}

char *typed_label_names(const char *typed)
{
	return g_strdelimit(g_ascii_strdown(typed, -1), "-", '_');
}

bool typed_is_time(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(ranges); i++)
		if (strcmp(name, ranges[i][0]) == 0 || strcmp(name, ranges[i][1]) == 0)
			return true;
	return false;
}

static bool means(const char *typed, const char *choice)
{
	return typed_is_choice(typed, choice) ||
	       (strcmp(choice, LABEL_TRUE) == 0 && typed_is_choice(typed, "yes")) ||
	       (strcmp(choice, LABEL_FALSE) == 0 && typed_is_choice(typed, "no"));
}

int typed_add(struct query *query, const char *name, const char *value, const char *choices,
	      struct buffer *problem)
{
	g_auto(GStrv) words = g_strsplit(choices ?: "", " ", 0);
	auto_free char *labels = strcmp(name, "labels") == 0 ? typed_label_names(value) : NULL;

	for (char **word = words; *word; word++)
		if (means(value, *word))
			value = *word;
	return query_add(query, name, labels ?: value, problem);
}

/* Takes "NOW - 5m", "5m ago" and "5m". Returns "now-5m", which the caller frees, or NULL. */
static char *respell_relative_time(const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new("^(?:now *- *)?(.*?)(?: +ago)?$",
					      G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	uint64_t ago_ns;

	if (typed_is_choice(text, "now"))
		return xstrdup("now");
	if (!g_regex_match(regex, text, 0, &match))
		return NULL;

	auto_free char *duration = g_match_info_fetch(match, 1);

	/* Neither "0000" nor a bare "5" says that it is a duration. */
	if (!moment_parse_duration(duration, 0, &ago_ns) || !ago_ns)
		return NULL;
	return xasprintf("now-%s", duration);
}

/* Returns @typed without the spaces around it, and with a relative time as a daemon takes it. */
static char *respell(const char *typed)
{
	auto_free char *text = g_strstrip(xstrdup(typed));

	return respell_relative_time(text) ?: take_ptr(text);
}

static int add_time(struct query *query, const struct query_argument *time, const char *start,
		    struct buffer *problem)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME), unix_ns;
	auto_free char *text = respell(time->value);
	auto_buffer exact = { 0 };
	auto_buffer why = { 0 };

	if (moment_parse(text, now_ns, &unix_ns))
		return query_add(query, time->name, text, problem);

	int r = local_time_parse(text, start, now_ns, &unix_ns, &why);

	if (r == 0) {
		moment_print(&exact, unix_ns);
		return query_add(query, time->name, exact.data, problem);
	}
	if (r == -ENOMSG && moment_explain(text))
		buffer_printf(&why, "%s; ", moment_explain(text));
	if (r == -ENOMSG)
		buffer_printf(&why, "give " TYPED_TIMES);

	auto_free char *flag = g_strdelimit(xstrdup(time->name), "_", '-');

	return refuse(problem, "--%s cannot be " QUOTED ": %s", flag, time->value, why.data);
}

/* Returns the start of the range that @end_name ends, or NULL. The caller frees it. */
static char *find_start(const char *end_name, const struct query_argument *times, size_t count)
{
	for (size_t range = 0; range < COUNT_OF(ranges); range++)
		for (size_t i = 0; i < count && strcmp(end_name, ranges[range][1]) == 0; i++)
			if (strcmp(times[i].name, ranges[range][0]) == 0)
				return respell(times[i].value);
	return NULL;
}

int typed_add_times(struct query *query, const struct query_argument *times, size_t count,
		    struct buffer *problem)
{
	for (size_t i = 0; i < count; i++) {
		auto_free char *start = find_start(times[i].name, times, count);

		if (add_time(query, &times[i], start, problem) < 0)
			return -EINVAL;
	}
	return 0;
}
