/* The one table of parameters. */
#pragma once

#include "server/query/query.h"

#define BASE_PREFIX "base_"

struct parameter {
	const char *name;
	unsigned group;
	bool is_repeatable;
	const char *value_name, *summary, *default_value;
	/* On failure it may append a few words to @why. */
	bool (*parse)(struct query *query, const char *value, struct buffer *why);
	/* Either this says what it takes, or get_choice() has each value and then NULL. */
	const char *values;
	const char *(*get_choice)(size_t index);
};

/* A row without a name comes last. */
extern const struct parameter parameter_table[];

/* Returns the default of @parameter in @kind, or NULL. The caller frees it. */
char *parameter_default(const struct parameter *parameter, const struct query_kind *kind);
void parameter_print_values(struct buffer *text, const struct parameter *parameter);

/* Whether @kind has filters on the label @key. */
bool parameter_has_label(const struct query_kind *kind, enum label_key key);
void parameter_print_labels(struct buffer *text, const struct query_kind *kind);
void parameter_print_label_values(struct buffer *text, enum label_key key);
