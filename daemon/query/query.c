#include "query/query.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"

/* How much of a user's text a sentence repeats. */
#define QUOTED "\"%.64s\""

#define refuse(problem, ...) (buffer_printf(problem, __VA_ARGS__), -EINVAL)

struct parameter {
	const char *name;
	const char *summary;
	bool (*parse)(struct query *query, const char *value);
	void (*print_values)(struct buffer *text);
};

/* Prints one item of "a, b or c". */
static void print_choice(struct buffer *text, const char *name, bool is_first, bool is_last)
{
	if (!is_first)
		buffer_printf(text, is_last ? " or " : ", ");
	buffer_printf(text, "%s", name);
}

static bool parse_seconds(struct query *query, const char *value)
{
	uint64_t seconds;

	if (text_parse_number(value, 1, QUERY_MAX_SECONDS, &seconds) < 0)
		return false;
	query->span.next_ns = seconds * NS_PER_S;
	return true;
}

static void print_seconds(struct buffer *text)
{
	buffer_printf(text, "a whole number from 1 to %d", QUERY_MAX_SECONDS);
}

static bool parse_type(struct query *query, const char *value)
{
	query->selection.type = profile_type_find(value);
	return query->selection.type;
}

static void print_types(struct buffer *text)
{
	for (const struct profile_type *type = profile_types; type->name; type++)
		print_choice(text, type->name, type == profile_types, !type[1].name);
}

static bool parse_format(struct query *query, const char *value)
{
	query->format = format_find(value);
	return query->format;
}

static void print_formats(struct buffer *text)
{
	for (const struct format *format = format_table; format->name; format++)
		print_choice(text, format->name, format == format_table, !format[1].name);
}

static const struct parameter parameters[] = {
	{ "seconds", "how long to profile", parse_seconds, print_seconds },
	{ "type", "which time to count", parse_type, print_types },
	{ "format", "how to write it", parse_format, print_formats },
};

static void print_labels(struct buffer *text)
{
	for (int key = 0; key < LABEL_COUNT; key++)
		print_choice(text, label_table[key].name, key == 0, key == LABEL_COUNT - 1);
}

static void print_label_values(struct buffer *text, const struct label *label)
{
	if (label->is_number)
		buffer_printf(text, "a whole number from 0 to %d", SELECTION_MAX_NUMBER);
	else if (!label->choices)
		buffer_printf(text, "the text to match");
	for (const char *const *choice = label->choices; choice && *choice; choice++)
		print_choice(text, *choice, choice == label->choices, !choice[1]);
}

static int add_parameter(struct query *query, const struct parameter *parameter, const char *value,
			 struct buffer *problem)
{
	uint32_t bit = 1U << (parameter - parameters);

	if (query->given & bit)
		return refuse(problem, "The parameter %s is repeated; give it once.",
			      parameter->name);
	query->given |= bit;
	if (parameter->parse(query, value))
		return 0;
	buffer_printf(problem, "The parameter %s cannot be " QUOTED "; give ", parameter->name,
		      value);
	parameter->print_values(problem);
	return refuse(problem, ".");
}

static int add_filter(struct query *query, enum label_key key, bool excludes, const char *value,
		      struct buffer *problem)
{
	const struct label *label = &label_table[key];

	if (strlen(value) > QUERY_MAX_VALUE_BYTES)
		return refuse(problem, "The filter on %s is too long; give at most %d bytes.",
			      label->name, QUERY_MAX_VALUE_BYTES);

	int r = selection_add_filter(&query->selection, key, excludes, value);

	if (r == 0)
		return 0;
	if (r == -E2BIG)
		return refuse(problem, "There are too many filters at %s; give at most %d in all.",
			      label->name, SELECTION_MAX_FILTERS);
	buffer_printf(problem, "The filter on %s cannot be " QUOTED "; give ", label->name, value);
	print_label_values(problem, label);
	return refuse(problem, ".");
}

int query_add(struct query *query, const char *name, const char *value, struct buffer *problem)
{
	for (size_t i = 0; i < COUNT_OF(parameters); i++)
		if (strcmp(name, parameters[i].name) == 0)
			return add_parameter(query, &parameters[i], value, problem);

	size_t length = strlen(name);
	bool excludes = length && name[length - 1] == '!';
	auto_free char *label = xasprintf("%.*s", (int)(length - excludes), name);
	int key = label_find(label);

	if (key >= 0)
		return add_filter(query, key, excludes, value, problem);
	buffer_printf(problem, "The parameter " QUOTED " is unknown; use ", name);
	for (size_t i = 0; i < COUNT_OF(parameters); i++)
		buffer_printf(problem, "%s, ", parameters[i].name);
	buffer_printf(problem, "or a filter on ");
	print_labels(problem);
	return refuse(problem, ".");
}

static bool have_same_value(const struct filter *a, const struct filter *b)
{
	return a->key == b->key &&
	       (a->text ? strcmp(a->text, b->text) == 0 : a->number == b->number);
}

static int check_opposites(const struct selection *selection, struct buffer *problem)
{
	array_foreach(wanted, &selection->filters)
		array_foreach(excluded, &selection->filters)
			if (!wanted->excludes && excluded->excludes &&
			    have_same_value(wanted, excluded))
				return refuse(problem,
					      "The filters on %s ask for a value and exclude it "
					      "too; drop one of the two.",
					      label_table[wanted->key].name);
	return 0;
}

/* Returns the states of the samples that @filter says anything about. */
static unsigned states_concerned(const struct filter *filter)
{
	if (filter->key == LABEL_STATE && !filter->excludes)
		return label_state_bit(filter->text);
	return label_table[filter->key].states;
}

static int refuse_type(const struct profile_type *type, const struct filter *filter,
		       struct buffer *problem)
{
	const char *separator = "";

	buffer_printf(problem, "No sample of type=%s has ", type->name);
	if (filter->key == LABEL_STATE)
		buffer_printf(problem, "state=%s; use ", filter->text);
	else
		buffer_printf(problem, "the label %s; use ", label_table[filter->key].name);
	for (type = profile_types; type->name; type++)
		if (type->states & states_concerned(filter)) {
			buffer_printf(problem, "%stype=%s", separator, type->name);
			separator = " or ";
		}
	return refuse(problem, ".");
}

static int check_states(const struct selection *selection, struct buffer *problem)
{
	unsigned wanted = 0, excluded = 0;

	array_foreach(filter, &selection->filters) {
		if (!(selection->type->states & states_concerned(filter)))
			return refuse_type(selection->type, filter, problem);
		if (filter->key == LABEL_STATE)
			*(filter->excludes ? &excluded : &wanted) |= label_state_bit(filter->text);
	}

	unsigned left = (wanted ?: selection->type->states) & ~excluded;

	if (!left)
		return refuse(problem,
			      "The filters on state exclude every sample of type=%s; drop one or "
			      "use another type.",
			      selection->type->name);
	array_foreach(filter, &selection->filters)
		if (!(left & label_table[filter->key].states))
			return refuse(problem,
				      "No sample in the chosen states has the label %s; drop that "
				      "filter or the one on state.",
				      label_table[filter->key].name);
	return 0;
}

int query_finish(struct query *query, struct buffer *problem)
{
	query->span.next_ns = query->span.next_ns ?: QUERY_DEFAULT_SECONDS * NS_PER_S;
	query->format = query->format ?: &format_table[0];
	query->selection.type = query->selection.type ?: &profile_types[0];
	return check_opposites(&query->selection, problem)
		       ?: check_states(&query->selection, problem);
}

void query_clear(struct query *query)
{
	selection_clear(&query->selection);
	*query = (struct query){ 0 };
}

void query_print_help(struct buffer *text)
{
	for (size_t i = 0; i < COUNT_OF(parameters); i++) {
		buffer_printf(text, "  %-22s%s: ", parameters[i].name, parameters[i].summary);
		parameters[i].print_values(text);
		buffer_printf(text, "\n");
	}
	buffer_printf(text, "  %-22skeeps or excludes samples by ", "LABEL=x, LABEL!=x");
	print_labels(text);
	buffer_printf(text, "\n");
}
