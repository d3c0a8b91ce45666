#include "server/query/contradictions.h"

#include "base/clock.h"
#include "server/query/parameters.h"
#include "server/query/words.h"
#include "server/render/report.h"

static int check_range(const struct time_span *span, const char *prefix, struct buffer *problem)
{
	if (span->to_unix_ns && !span->from_unix_ns)
		return refuse(problem, "The parameter %sto needs a start; give %sfrom as well.",
			      prefix, prefix);
	if (span->to_unix_ns && span->from_unix_ns >= span->to_unix_ns)
		return refuse(problem,
			      "The time %sfrom is not before %sto; give the earlier one as %sfrom.",
			      prefix, prefix, prefix);
	/* A whole range may lie ahead, since the clock may have been set back. */
	if (!span->to_unix_ns && span->from_unix_ns > clock_read_ns(CLOCK_REALTIME))
		return refuse(problem,
			      "The time %sfrom is in the future; give one that has passed.",
			      prefix);
	return 0;
}

/* Checks the parameter that says what to probe for @owner. */
static int check_target(const struct query *query, const struct profile_type *owner,
			struct buffer *problem)
{
	bool is_given = query_get(query, owner->target);
	bool has_type = strcmp(query->selection.type->name, owner->name) == 0;

	if (is_given && !has_type)
		return refuse(problem, "There is no %s in type=%s; drop it or use type=%s.",
			      owner->target, query->selection.type->name, owner->name);
	if (!is_given && has_type && !query_only_reads(query))
		return refuse(problem, "type=%s needs to know what to probe; add %s=%s.",
			      owner->name, owner->target, owner->target_example);
	return 0;
}

static int refuse_capture(const struct profile_type *type, struct buffer *problem)
{
	struct words words = { 0 };

	for (const struct profile_type *other = profile_types; other->name; other++)
		if (other->is_probed)
			array_push(&words.list, other->name);
	buffer_printf(problem, "There is no capture in type=%s; drop it or use ", type->name);
	words_print(&words, "type=", problem);
	return refuse(problem, ".");
}

int contradictions_check_probes(const struct query *query, struct buffer *problem)
{
	static const char *const of_the_past[] = { "last", "from", "to", "base_from", "base_to" };
	const struct profile_type *type = query->selection.type;

	if (!(query->kind->groups & QUERY_PROBE_TARGETS))
		return 0;
	for (const struct profile_type *owner = profile_types; owner->name; owner++)
		if (owner->target && check_target(query, owner, problem) < 0)
			return -EINVAL;
	if (query->capture_name && !type->is_probed)
		return refuse_capture(type, problem);
	for (size_t i = 0; i < COUNT_OF(of_the_past) && type->is_probed; i++)
		if (query_get(query, of_the_past[i]))
			return refuse(
				problem,
				"type=%s has no past, since its probes are set for the request; drop %s and use seconds.",
				type->name, of_the_past[i]);
	return 0;
}

int contradictions_check_time(const struct query *query, struct buffer *problem)
{
	static const char *const rivals[][2] = {
		{ "seconds", "last" }, { "seconds", "from" }, { "seconds", "to" },
		{ "last", "from" },    { "last", "to" },
	};

	for (size_t i = 0; i < COUNT_OF(rivals); i++)
		if (query_get(query, rivals[i][0]) && query_get(query, rivals[i][1]))
			return refuse(problem,
				      "The parameters %s and %s each choose the time; give only "
				      "seconds, only last, or from and to.",
				      rivals[i][0], rivals[i][1]);
	return check_range(&query->span, "", problem)
		       ?: check_range(&query->base_span, BASE_PREFIX, problem);
}

/* @flag_offset is that of a bool in struct format. */
static int check_format(const struct format *format, size_t flag_offset, const char *what,
			struct buffer *problem)
{
	struct words words = { 0 };

	if (((const bool *)format)[flag_offset])
		return 0;
	for (const struct format *other = format_table; other->name; other++)
		if (((const bool *)other)[flag_offset])
			array_push(&words.list, other->name);
	buffer_printf(problem, "There is no %s in format=%s; drop it or use ", what, format->name);
	words_print(&words, "format=", problem);
	return refuse(problem, ".");
}

static int check_report(const struct query *query, struct buffer *problem)
{
	const struct report *report = query->report;
	struct words words = { 0 };

	if (!report_fits(report, query->selection.type)) {
		for (const struct profile_type *type = profile_types; type->name; type++)
			if (report_fits(report, type) && !type->is_probed)
				array_push(&words.list, type->name);
		buffer_printf(problem, "There is no report=%s of type=%s; use ", report->name,
			      query->selection.type->name);
		words_print(&words, "type=", problem);
		return refuse(problem, ".");
	}
	if (report->labels && !(report->labels & ~query->selection.dropped_labels)) {
		for (int key = 0; key < LABEL_COUNT; key++)
			if (report->labels & LABEL_BIT(key))
				array_push(&words.list, label_table[key].name);
		buffer_printf(problem,
			      "The parameter labels leaves report=%s nothing to group by; add ",
			      report->name);
		words_print(&words, "", problem);
		return refuse(problem, " to it.");
	}
	if (report_needs_lengths(report, query->selection.type) && query_get(query, "max_stacks"))
		return refuse(problem, "report=%s needs whole stacks; drop max_stacks.",
			      report->name);
	if (query->has_base && !report->takes_base)
		return refuse(problem,
			      "report=%s cannot show a difference; drop the " BASE_PREFIX
			      " parameters or use report=%s.",
			      report->name, report_table[0].name);
	return 0;
}

int contradictions_check_output(const struct query *query, struct buffer *problem)
{
	static const struct {
		const char *name;
		size_t flag_offset;
	} options[] = {
		{ "report", offsetof(struct format, takes_report) },
		{ "node_threshold", offsetof(struct format, takes_thresholds) },
		{ "edge_threshold", offsetof(struct format, takes_thresholds) },
	};

	if (!query->format)
		return 0;
	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (query_get(query, options[i].name) &&
		    check_format(query->format, options[i].flag_offset, options[i].name, problem) <
			    0)
			return -EINVAL;
	if (query->has_base && check_format(query->format, offsetof(struct format, takes_base),
					    "difference from a base", problem) < 0)
		return -EINVAL;
	return query->report ? check_report(query, problem) : 0;
}

/* The filters of one selection. */
struct filters {
	const struct query *query;
	const struct selection *selection;
	struct buffer *problem;
};

static void print_filter(const struct filters *filters, const struct filter *filter)
{
	const char *name = label_table[filter->key].name, *sign = filter->excludes ? "!" : "";
	auto_free char *base_name = xasprintf(BASE_PREFIX "%s%s", name, sign);
	bool is_base = filters->selection == &filters->query->base_selection &&
		       query_get(filters->query, base_name);

	buffer_printf(filters->problem, "%s%s%s=", is_base ? BASE_PREFIX : "", name, sign);
	if (filter->text)
		buffer_printf(filters->problem, "%.64s", filter->text);
	else
		buffer_printf(filters->problem, "%u", filter->number);
}

/* Returns the states of the samples that can have the label with the value of @filter. */
static unsigned states_with_value(const struct filter *filter)
{
	const char *text = filter->text ?: "";

	switch (filter->key) {
	case LABEL_STATE:
		return label_state_bit(text);
	case LABEL_REASON:
		for (int reason = REASON_CPU; reason < REASON_COUNT; reason++)
			if (strcmp(text, label_reason_names[reason]) == 0)
				return LABEL_IS_RUNNABLE;
		return LABEL_IS_BLOCKED;
	case LABEL_IDLE:
		return strcmp(text, LABEL_TRUE) == 0 ? LABEL_IS_WAITING : LABEL_ANY_STATE;
	default:
		return label_table[filter->key].states;
	}
}

/* Returns the states that @filter is about. To exclude a value that cannot occur does no harm. */
static unsigned states_concerned(const struct filter *filter)
{
	if (!filter->excludes)
		return states_with_value(filter);
	if (filter->key == LABEL_IDLE && strcmp(filter->text, LABEL_FALSE) == 0)
		return LABEL_IS_WAITING;
	return label_table[filter->key].states;
}

static unsigned states_offered(const struct selection *selection)
{
	if (selection->type)
		return selection->type->states;
	return selection->parts & SELECT_STALLS ? LABEL_IS_WAITING : LABEL_ANY_STATE;
}

/* Returns the states of the samples that can pass the filters on @key. */
static unsigned states_passing(const struct selection *selection, enum label_key key)
{
	unsigned wanted = 0, excluded = 0;

	array_foreach(filter, &selection->filters) {
		if (filter->key != key)
			continue;
		if (!filter->excludes || key == LABEL_IDLE)
			wanted |= states_concerned(filter);
		else if (key == LABEL_STATE)
			excluded |= states_with_value(filter);
	}
	return (wanted ?: LABEL_ANY_STATE) & ~excluded & states_offered(selection);
}

static bool type_fits(const struct profile_type *type, const struct filter *filter)
{
	return type->states & states_concerned(filter) &&
	       sample_kind_has_label(type->kind, filter->key);
}

static int check_type(const struct filters *filters, const struct filter *filter)
{
	const struct profile_type *type = filters->selection->type;
	struct words words = { 0 };

	if (type ? type_fits(type, filter)
		 : states_offered(filters->selection) & states_concerned(filter))
		return 0;
	if (type)
		buffer_printf(filters->problem, "No sample of type=%s has ", type->name);
	else
		buffer_printf(filters->problem, "No stall has ");
	if (filter->excludes)
		buffer_printf(filters->problem, "what is excluded by ");
	print_filter(filters, filter);
	if (!type)
		return refuse(filters->problem, ", since a stall is a wait; drop that filter.");
	buffer_printf(filters->problem, "; use ");
	for (type = profile_types; type->name; type++)
		if (type_fits(type, filter) && !type->is_probed)
			array_push(&words.list, type->name);
	words_print(&words, "type=", filters->problem);
	return refuse(filters->problem, ".");
}

static bool are_opposites(const struct filter *a, const struct filter *b)
{
	if (a->key != b->key)
		return false;

	bool have_same_value = a->text ? strcmp(a->text, b->text) == 0 : a->number == b->number;

	if (a->key == LABEL_IDLE && a->excludes && b->excludes)
		return !have_same_value;
	return have_same_value && a->excludes != b->excludes;
}

static bool conflict(const struct selection *selection, const struct filter *a,
		     const struct filter *b)
{
	if (a->key == b->key)
		return are_opposites(a, b);
	/* Of several filters on a label, blame one that narrows the states. */
	return !(states_concerned(a) & states_passing(selection, b->key)) &&
	       (!b->excludes || b->key != LABEL_STATE ||
		states_with_value(b) & states_concerned(a));
}

int contradictions_check_filters(const struct query *query, const struct selection *selection,
				 struct buffer *problem)
{
	struct filters filters = { query, selection, problem };

	array_foreach(filter, &selection->filters)
		if (check_type(&filters, filter) < 0)
			return -EINVAL;
	if (!states_passing(selection, LABEL_STATE))
		return selection->type
			       ? refuse(problem,
					"The filters on state exclude every sample of type=%s; drop "
					"one or use another type.",
					selection->type->name)
			       : refuse(problem,
					"The filters on state exclude everything; drop one.");
	array_foreach(a, &selection->filters)
		array_foreach(b, &selection->filters) {
			if (!conflict(selection, a, b))
				continue;
			buffer_printf(problem, "The filters ");
			print_filter(&filters, a);
			buffer_printf(problem, " and ");
			print_filter(&filters, b);
			return refuse(problem, " make no sense together; drop one of the two.");
		}
	return 0;
}
