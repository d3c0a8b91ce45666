#include "server/query/query.h"

#include <glib.h>

#include "base/clock.h"
#include "link/captures.h"
#include "server/query/contradictions.h"
#include "server/query/parameters.h"
#include "server/query/words.h"
#include "server/render/report.h"

const struct query_kind query_kind_profile = { QUERY_TIME | QUERY_BASE | QUERY_VIEW | QUERY_PROBES,
					       .defaults = "seconds=30" };

/* Scrapers make a series of each value of a label, and these have too many. Pyroscope refuses more
 * than 16,000 samples or 2 MiB. */
const struct query_kind query_kind_scrape = {
	QUERY_TIME | QUERY_BASE | QUERY_VIEW | QUERY_PROBES, "seconds=30&max_stacks=5000",
	.dropped_labels = LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_CPU) |
			  LABEL_BIT(LABEL_WAKER_PID)
};

const struct query_kind query_kind_stalls = {
	QUERY_TIME | QUERY_FILTERS | QUERY_PATTERNS | QUERY_STALLS,
	"last=5m",
	.parts = SELECT_STALLS | SELECT_THREADS,
};

const struct query_kind query_kind_threads = { QUERY_FILTERS | QUERY_PATTERNS,
					       .parts = SELECT_THREADS };

const char *query_get(const struct query *query, const char *name)
{
	array_foreach(argument, &query->arguments)
		if (strcmp(argument->name, name) == 0)
			return argument->value;
	return NULL;
}

static int set_parameter(struct query *query, const struct parameter *parameter, const char *value,
			 struct buffer *problem)
{
	auto_buffer why = { 0 };

	if (parameter->parse(query, value, &why))
		return 0;
	buffer_printf(problem, "The parameter %s cannot be " QUOTED, parameter->name, value);
	if (why.size)
		buffer_printf(problem, " (%s)", why.data);
	buffer_printf(problem, "; give ");
	parameter_print_values(problem, parameter);
	return refuse(problem, ".");
}

static int add_filter(struct selection *selection, const char *name, enum label_key key,
		      bool excludes, const char *value, struct buffer *problem)
{
	int r = selection_add_filter(selection, key, excludes, value);

	if (r == 0)
		return 0;
	if (r == -E2BIG)
		return refuse(problem, "There are too many filters at %s; give at most %d in all.",
			      name, SELECTION_MAX_FILTERS);
	buffer_printf(problem, "The filter on %s cannot be " QUOTED "; give ", name, value);
	parameter_print_label_values(problem, key);
	return refuse(problem, ".");
}

static int refuse_name(const struct query_kind *kind, const char *name, bool is_known,
		       struct buffer *problem)
{
	struct words words = { 0 };

	for (const struct parameter *parameter = parameter_table; parameter->name; parameter++)
		if (parameter->group & kind->groups)
			array_push(&words.list, parameter->name);
	for (const char *const *own = kind->own_names; own && *own; own++)
		array_push(&words.list, *own);
	if (kind->groups & QUERY_BASE_LABELS)
		array_push(&words.list, BASE_PREFIX "LABEL");
	if (kind->groups & QUERY_FILTERS)
		array_push(&words.list, "a filter on ");
	buffer_printf(problem, "The parameter " QUOTED " %s; %s", name,
		      is_known ? "does not apply here" : "is unknown",
		      words.list.count ? "use " : "give none");
	words_print(&words, "", problem);
	parameter_print_labels(problem, kind);
	return refuse(problem, ".");
}

/* Handles any name that is not in the table of parameters. */
static int add_label(struct query *query, const char *name, const char *value,
		     struct buffer *problem)
{
	bool excludes = g_str_has_suffix(name, "!"), is_base = g_str_has_prefix(name, BASE_PREFIX);
	auto_free char *stem = xasprintf("%.*s", (int)(strlen(name) - excludes), name);
	int key = label_find(stem + (is_base ? strlen(BASE_PREFIX) : 0));

	if (key < 0 || !parameter_has_label(query->kind, key) ||
	    (is_base && !(query->kind->groups & QUERY_BASE_LABELS)))
		return refuse_name(query->kind, name, key >= 0, problem);
	return add_filter(is_base ? &query->base_selection : &query->selection, stem, key, excludes,
			  value, problem);
}

static int add_argument(struct query *query, const char *name, const char *value,
			struct buffer *problem)
{
	const struct parameter *parameter = parameter_table;
	const char *const *own_names = query->kind->own_names;
	bool is_own = own_names && g_strv_contains(own_names, name);

	if (strlen(value) > QUERY_MAX_VALUE_BYTES)
		return refuse(problem,
			      "The value of " QUOTED " is too long; give at most %d bytes.", name,
			      QUERY_MAX_VALUE_BYTES);
	while (parameter->name && strcmp(parameter->name, name) != 0)
		parameter++;
	if (!is_own && !parameter->name)
		return add_label(query, name, value, problem);
	if (query_get(query, name) && !parameter->is_repeatable)
		return refuse(problem, "The parameter %s is repeated; give it once%s.", name,
			      parameter->group == QUERY_PATTERNS ? ", with | between the choices"
								 : "");
	if (is_own)
		return 0;
	if (!(parameter->group & query->kind->groups))
		return refuse_name(query->kind, name, true, problem);
	return set_parameter(query, parameter, value, problem);
}

int query_add(struct query *query, const char *name, const char *value, struct buffer *problem)
{
	query->kind = query->kind ?: &query_kind_profile;

	/* A parameter may keep a pointer to its value. */
	auto_free char *kept = xstrdup(value);
	int r = add_argument(query, name, kept, problem);

	if (r == 0)
		array_push(&query->arguments,
			   (struct query_argument){ xstrdup(name), take_ptr(kept) });
	return r;
}

static int set_defaults(struct query *query, struct buffer *problem)
{
	unsigned groups = query->kind->groups;

	if (groups & QUERY_PROBE_TARGETS && query->selection.type &&
	    query->selection.type->is_probed && !query->span.next_ns)
		query->span.next_ns = QUERY_PROBE_SECONDS * NS_PER_S;
	if (memcmp(&query->span, &(struct time_span){ 0 }, sizeof(query->span)) != 0)
		groups &= ~QUERY_TIME;
	if (query->selection.type)
		groups &= ~QUERY_TYPE;
	for (const struct parameter *parameter = parameter_table; parameter->name; parameter++) {
		auto_free char *value = parameter_default(parameter, query->kind);

		if (value && parameter->group & groups && !query_get(query, parameter->name) &&
		    set_parameter(query, parameter, value, problem) < 0)
			return -EINVAL;
	}
	return 0;
}

static void choose_detail(struct query *query)
{
	struct selection *selection = &query->selection;

	if (query->format && !query->format->takes_report)
		query->report = NULL;

	const struct report *report = query->report;

	selection->parts = query->kind->parts;
	if (report ? report_needs_lengths(report, selection->type)
		   : query->kind->shows_call_times && selection->type &&
			     report_needs_lengths(report_table, selection->type)) {
		selection->parts = SELECT_SAMPLES | SELECT_LENGTHS;
		query->max_stacks = 0;
	}
	if (!query_get(query, "labels"))
		selection->dropped_labels =
			query->kind->dropped_labels & ~(report ? report->labels : 0);
}

static uint64_t length_ns(const struct time_span *span)
{
	if (span->next_ns || span->last_ns)
		return span->next_ns ?: span->last_ns;
	return (span->to_unix_ns ?: clock_read_ns(CLOCK_REALTIME)) - span->from_unix_ns;
}

/* The base is like the profile in all that is not said about it. */
static void choose_base(struct query *query)
{
	const struct selection *selection = &query->selection;
	struct selection *base = &query->base_selection;
	struct time_span *base_span = &query->base_span;
	uint32_t replaced = selection_filtered_labels(base);

	query->has_base |= replaced || base_span->from_unix_ns;
	if (!query->has_base)
		return;
	base->type = selection->type;
	base->parts = selection->parts;
	base->dropped_labels = selection->dropped_labels;
	array_foreach(filter, &selection->filters) {
		struct filter copy = *filter;

		if (replaced & LABEL_BIT(filter->key))
			continue;
		copy.text = filter->text ? xstrdup(filter->text) : NULL;
		array_push(&base->filters, copy);
	}
	if (base_span->from_unix_ns && !base_span->to_unix_ns)
		base_span->to_unix_ns = base_span->from_unix_ns + length_ns(&query->span);
}

int query_finish(struct query *query, struct buffer *problem)
{
	query->kind = query->kind ?: &query_kind_profile;
	if (set_defaults(query, problem) < 0 || contradictions_check_probes(query, problem) < 0 ||
	    contradictions_check_time(query, problem) < 0)
		return -EINVAL;
	choose_detail(query);
	choose_base(query);
	if (contradictions_check_filters(query, &query->selection, problem) < 0 ||
	    (query->has_base &&
	     contradictions_check_filters(query, &query->base_selection, problem) < 0))
		return -EINVAL;
	return contradictions_check_output(query, problem);
}

bool query_only_reads(const struct query *query)
{
	return query->capture_name && !query_get(query, "seconds");
}

const struct time_span *query_latest_span(const struct query *query)
{
	static const struct time_span just_now = { .last_ns = 1 };

	if (query->span.to_unix_ns && query->selection.parts & SELECT_THREADS)
		return &just_now;
	return query->span.to_unix_ns && query->base_span.to_unix_ns > query->span.to_unix_ns
		       ? &query->base_span
		       : &query->span;
}

uint32_t query_needed_labels(const struct query *query)
{
	return selection_filtered_labels(&query->selection) |
	       selection_filtered_labels(&query->base_selection) |
	       (query->report ? query->report->labels : 0);
}

void query_clear(struct query *query)
{
	array_foreach(argument, &query->arguments) {
		free(argument->name);
		free(argument->value);
	}
	array_free(&query->arguments);
	array_free(&query->probes.events);
	selection_clear(&query->selection);
	selection_clear(&query->base_selection);
	free(query->own_type);
	capture_drop(query->capture);
	pattern_free(query->focus);
	pattern_free(query->ignore);
	*query = (struct query){ 0 };
}
