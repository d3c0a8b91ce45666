#include "server/query/help.h"

#include "server/query/parameters.h"

static void describe_parameter(const struct query_kind *kind, const struct parameter *parameter,
			       query_help_fn *visit, void *context)
{
	auto_free char *default_value = parameter_default(parameter, kind);
	auto_buffer values = { 0 };
	ARRAY(const char *) choices = { 0 };

	parameter_print_values(&values, parameter);
	for (size_t i = 0; parameter->get_choice && parameter->get_choice(i); i++)
		array_push(&choices, parameter->get_choice(i));
	array_push(&choices, NULL);
	visit(context, &(struct query_help){ parameter->name, parameter->group,
					     parameter->value_name, parameter->summary, values.data,
					     choices.items, default_value, .is_filter = false });
	array_free(&choices);
}

static void describe_filter(enum label_key key, unsigned group, query_help_fn *visit, void *context)
{
	static const char *const open_set[] = { NULL };
	const struct label *label = &label_table[key];
	bool is_base = group == QUERY_BASE_LABELS;
	auto_free char *name = xasprintf("%s%s", is_base ? BASE_PREFIX : "", label->name);
	auto_free char *summary =
		xasprintf("%s what has this %s", is_base ? "subtract" : "keep only", label->name);
	auto_buffer values = { 0 };

	parameter_print_label_values(&values, key);
	visit(context,
	      &(struct query_help){ name, group, label->is_number ? "N" : "TEXT", summary,
				    values.data, label->choices ?: open_set, .is_filter = true });
}

void query_describe(const struct query_kind *kind, query_help_fn *visit, void *context)
{
	static const unsigned filter_groups[] = { QUERY_FILTERS, QUERY_BASE_LABELS };

	for (const struct parameter *parameter = parameter_table; parameter->name; parameter++)
		if (parameter->group & kind->groups)
			describe_parameter(kind, parameter, visit, context);
	for (size_t i = 0; i < COUNT_OF(filter_groups); i++)
		for (int key = 0; key < LABEL_COUNT; key++)
			if (filter_groups[i] & kind->groups && parameter_has_label(kind, key))
				describe_filter(key, filter_groups[i], visit, context);
}

static void print_line(void *text, const struct query_help *help)
{
	if (help->is_filter)
		return;
	buffer_printf(text, "  %-22s%s: %s", help->name, help->summary, help->values);
	if (help->default_value)
		buffer_printf(text, " (default %s)", help->default_value);
	buffer_printf(text, "\n");
}

void query_print_help(const struct query_kind *kind, struct buffer *text)
{
	query_describe(kind, print_line, text);
	if (kind->groups & QUERY_FILTERS) {
		buffer_printf(text, "  %-22skeep or exclude by ", "LABEL=x, LABEL!=x");
		parameter_print_labels(text, kind);
		buffer_printf(text, "\n");
	}
	if (kind->groups & QUERY_BASE_LABELS)
		buffer_printf(text, "  %-22ssubtract the profile that has this filter instead\n",
			      BASE_PREFIX "LABEL=x");
}
