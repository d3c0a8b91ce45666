#include "server/query/parameters.h"

#include <glib.h>

#include "base/clock.h"
#include "base/text.h"
#include "server/query/moment.h"
#include "server/query/words.h"
#include "server/render/report.h"

#define A_TIME                                                                                     \
	"RFC 3339 with a zone (2030-01-31T23:00:00Z), Unix seconds, or a time such as now-10m"
#define A_SHARE "a share of the total from 0 to 1, or a percentage such as 0.5%"
#define A_PATTERN "a regular expression in Perl's syntax, of at most 1024 bytes"

/* Defines parse_NAME(), which succeeds if the expression that follows is true. */
#define PARSER(name, ...)                                                                          \
	static bool parse_##name(struct query *query, const char *value, struct buffer *why)       \
	{                                                                                          \
		(void)why;                                                                         \
		return __VA_ARGS__;                                                                \
	}

static bool read_seconds(const char *value, uint64_t *duration_ns)
{
	return moment_parse_duration(value, NS_PER_S, duration_ns) && *duration_ns >= NS_PER_S &&
	       *duration_ns <= QUERY_MAX_SECONDS * NS_PER_S;
}

static bool read_time(const char *value, uint64_t *unix_ns, struct buffer *why)
{
	if (moment_parse(value, clock_read_ns(CLOCK_REALTIME), unix_ns))
		return true;
	if (moment_explain(value))
		buffer_printf(why, "%s", moment_explain(value));
	return false;
}

static bool read_count(const char *value, size_t max, size_t *count)
{
	return text_parse_number(value, 1, max, count) == 0;
}

static bool read_share(const char *value, double *share)
{
	char *end;

	*share = g_ascii_strtod(value, &end);
	if (end == value)
		return false;
	if (*end && strcmp(end + strspn(end, " "), "%") != 0)
		return false;
	if (*end)
		*share /= 100;
	return *share >= 0 && *share <= 1;
}

static bool read_pattern(const char *value, struct pattern **pattern, struct buffer *why)
{
	*pattern = *value ? pattern_new(value, why) : NULL;
	return *pattern;
}

static bool is_capture_name(const char *value)
{
	size_t length = strspn(value, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-");

	return length && length <= QUERY_MAX_CAPTURE_NAME && !value[length];
}

static bool read_text(const char *value, bool is_valid, const char **text)
{
	if (is_valid)
		*text = value;
	return is_valid;
}

PARSER(seconds, read_seconds(value, &query->span.next_ns))
PARSER(last, moment_parse_duration(value, NS_PER_S, &query->span.last_ns) && query->span.last_ns)
PARSER(from, read_time(value, &query->span.from_unix_ns, why))
PARSER(to, read_time(value, &query->span.to_unix_ns, why))
PARSER(base_from, read_time(value, &query->base_span.from_unix_ns, why))
PARSER(base_to, read_time(value, &query->base_span.to_unix_ns, why))
PARSER(type, (query->selection.type = profile_type_find(value)))
PARSER(format, (query->format = format_find(value)))
PARSER(report, (query->report = report_find(value)))
PARSER(node_threshold, read_share(value, &query->node_threshold))
PARSER(edge_threshold, read_share(value, &query->edge_threshold))
PARSER(focus, read_pattern(value, &query->focus, why))
PARSER(ignore, read_pattern(value, &query->ignore, why))
PARSER(max_stacks, read_count(value, QUERY_MAX_COUNT, &query->max_stacks))
PARSER(min, moment_parse_duration(value, 0, &query->selection.min_stall_ns))
PARSER(limit, read_count(value, QUERY_MAX_LIMIT, &query->limit))

PARSER(function, read_text(value, *value, &query->probes.function))
PARSER(capture, read_text(value, is_capture_name(value), &query->capture_name))

static bool parse_event(struct query *query, const char *value, struct buffer *why)
{
	array_foreach(event, &query->probes.events)
		if (strcmp(*event, value) == 0)
			return true;
	if (query->probes.events.count == PROBE_MAX_EVENTS) {
		buffer_printf(why, "there are %d already, which is the limit", PROBE_MAX_EVENTS);
		return false;
	}
	if (*value)
		array_push(&query->probes.events, value);
	return *value;
}

static bool parse_labels(struct query *query, const char *value, struct buffer *why)
{
	g_auto(GStrv) names = g_strsplit_set(value, ", ", 0);

	query->selection.dropped_labels = LABEL_ALL_BITS;
	for (char **name = names; *name; name++) {
		int key = label_find(*name);

		if (key >= 0) {
			query->selection.dropped_labels &= ~LABEL_BIT(key);
		} else if (**name) {
			buffer_printf(why, QUOTED " is none of ", *name);
			parameter_print_labels(why, query->kind);
			return false;
		}
	}
	return true;
}

static bool parse_ongoing(struct query *query, const char *value, struct buffer *why)
{
	(void)why;
	query->ongoing = strcmp(value, LABEL_TRUE) == 0 ? QUERY_ONGOING : QUERY_ENDED;
	return query->ongoing == QUERY_ONGOING || strcmp(value, LABEL_FALSE) == 0;
}

static const char *get_type(size_t index)
{
	return profile_types[index].name;
}

static const char *get_format(size_t index)
{
	return format_table[index].name;
}

static const char *get_report(size_t index)
{
	return report_table[index].name;
}

static const char *get_truth(size_t index)
{
	return label_table[LABEL_IDLE].choices[index];
}

const struct parameter parameter_table[] = {
	{ "seconds", QUERY_NEXT, .value_name = "N", "profile the next N seconds", NULL,
	  parse_seconds, .values = "a number from 1 to 3600" },
	{ "last", QUERY_PAST, .value_name = "DURATION", "the time up to now", NULL, parse_last,
	  .values = "a duration such as 30s, 5m, 1h30m or 7d" },
	{ "from", QUERY_PAST, .value_name = "TIME", "the start of a past range", NULL, parse_from,
	  .values = A_TIME },
	{ "to", QUERY_PAST, .value_name = "TIME", "its end, if that is not now", NULL, parse_to,
	  .values = A_TIME },
	{ "base_from", QUERY_BASE_TIME, .value_name = "TIME", "the start of a range to subtract",
	  NULL, parse_base_from, .values = A_TIME },
	{ "base_to", QUERY_BASE_TIME, .value_name = "TIME",
	  "its end, if it is not as long as the profile", NULL, parse_base_to, .values = A_TIME },
	{ "type", QUERY_TYPE, .value_name = "TYPE", "what to count", "cpu", parse_type,
	  .get_choice = get_type },
	{ "event", QUERY_PROBE_TARGETS, .value_name = "EVENT", "what type=event counts; repeatable",
	  NULL, parse_event, .is_repeatable = true,
	  .values =
		  "a tracepoint such as sched:sched_process_fork, page-faults, or usdt:BINARY:PROVIDER:NAME" },
	{ "function", QUERY_PROBE_TARGETS, .value_name = "BINARY:GLOB",
	  "whose calls type=calls counts", NULL, parse_function,
	  .values = "a program or library and a pattern of names, as in /usr/bin/app:parse_*" },
	{ "capture", QUERY_CAPTURE, .value_name = "NAME",
	  "share the probes of other requests with this name; without seconds, only read", NULL,
	  parse_capture, .values = "up to 64 letters, digits, _ and -" },
	{ "format", QUERY_OUTPUT, .value_name = "FORMAT", "how to write it", "pprof", parse_format,
	  .get_choice = get_format },
	{ "report", QUERY_OUTPUT, .value_name = "REPORT", "which table to write as text or CSV",
	  "functions", parse_report, .get_choice = get_report },
	{ "node_threshold", QUERY_OUTPUT, .value_name = "SHARE",
	  "leave lighter functions out of a call graph", G_STRINGIFY(FORMAT_NODE_THRESHOLD),
	  parse_node_threshold, .values = A_SHARE },
	{ "edge_threshold", QUERY_OUTPUT, .value_name = "SHARE",
	  "leave lighter calls out of a call graph", G_STRINGIFY(FORMAT_EDGE_THRESHOLD),
	  parse_edge_threshold, .values = A_SHARE },
	{ "focus", QUERY_PATTERNS, .value_name = "REGEX",
	  "keep only stacks with a function that matches", NULL, parse_focus, .values = A_PATTERN },
	{ "ignore", QUERY_PATTERNS, .value_name = "REGEX",
	  "leave out stacks with a function that matches", NULL, parse_ignore,
	  .values = A_PATTERN },
	{ "labels", QUERY_SIZE, .value_name = "LIST", "keep only these labels", NULL, parse_labels,
	  .values = "names of labels, with commas between them" },
	{ "max_stacks", QUERY_SIZE, .value_name = "N",
	  "fold the lightest stacks into their callers until N remain", NULL, parse_max_stacks,
	  .values = "a whole number from 1 to 10000000" },
	{ "min", QUERY_STALLS, .value_name = "DURATION", "the shortest wait to list", "10ms",
	  parse_min, .values = "a duration with its unit, such as 50ms or 2s" },
	{ "limit", QUERY_STALLS, .value_name = "N", "how many waits to list", "100", parse_limit,
	  .values = "a whole number from 1 to 10000" },
	{ "ongoing", QUERY_STALLS, .value_name = "BOOL",
	  "list only waits that are still going on, or only others", NULL, parse_ongoing,
	  .get_choice = get_truth },
	{ 0 },
};

char *parameter_default(const struct parameter *parameter, const struct query_kind *kind)
{
	auto_free char *list = xasprintf("&%s", kind->defaults ?: "");
	auto_free char *key = xasprintf("&%s=", parameter->name);
	const char *found = strstr(list, key);

	if (!found)
		return parameter->default_value ? xstrdup(parameter->default_value) : NULL;
	found += strlen(key);
	return xasprintf("%.*s", (int)strcspn(found, "&"), found);
}

void parameter_print_values(struct buffer *text, const struct parameter *parameter)
{
	struct words words = { 0 };

	if (parameter->values)
		array_push(&words.list, parameter->values);
	for (size_t i = 0; parameter->get_choice && parameter->get_choice(i); i++)
		array_push(&words.list, parameter->get_choice(i));
	words_print(&words, "", text);
}

bool parameter_has_label(const struct query_kind *kind, enum label_key key)
{
	const struct label *label = &label_table[key];

	return kind->groups & QUERY_FILTERS &&
	       (kind->groups & QUERY_TYPE || sample_kind_owning(label - label_table) < 0) &&
	       (label->states & LABEL_IS_WAITING || !(kind->parts & SELECT_STALLS));
}

void parameter_print_labels(struct buffer *text, const struct query_kind *kind)
{
	struct words words = { 0 };

	for (int key = 0; key < LABEL_COUNT; key++)
		if (parameter_has_label(kind, key))
			array_push(&words.list, label_table[key].name);
	words_print(&words, "", text);
}

void parameter_print_label_values(struct buffer *text, enum label_key key)
{
	const struct label *label = &label_table[key];
	struct words words = { 0 };

	if (label->is_number)
		buffer_printf(text, "a whole number from 0 to %d", SELECTION_MAX_NUMBER);
	else if (!label->choices)
		buffer_printf(text, "the text to match");
	for (const char *const *choice = label->choices; choice && *choice; choice++)
		array_push(&words.list, *choice);
	words_print(&words, "", text);
}
