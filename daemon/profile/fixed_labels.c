#include "profile/fixed_labels.h"

#include <errno.h>
#include <glib.h>

#include "base/alloc.h"
#include "base/problem.h"
#include "base/text.h"
#include "profile/labels.h"

static const struct fixed_labels *in_use;

/* What Prometheus, Pyroscope and Parca all take. They keep "__" for themselves. */
static bool is_portable(const char *name)
{
	size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");

	return length && length <= FIXED_LABEL_MAX_NAME_BYTES && !name[length] &&
	       !g_ascii_isdigit(*name) && !g_str_has_prefix(name, "__");
}

static const struct fixed_label *find_or_end(const struct fixed_label *label, const char *name)
{
	while (label->name && strcmp(label->name, name) != 0)
		label++;
	return label;
}

/* As in a selector, env="prod". In a file, no shell takes the quotes away. */
static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length > 1 && strchr("\"'", *value) &&
	    strchr(value + 1, *value) == value + length - 1) {
		memmove(value, value + 1, length - 2);
		value[length - 2] = '\0';
	}
	return value;
}

int fixed_labels_add(struct fixed_labels *labels, const char *text, struct buffer *expected)
{
	const char *equals = strchr(text, '=');

	if (!equals)
		return refuse(expected, "NAME=VALUE, such as env=prod");
	if (g_regex_match_simple("^=\\s*+(\"[^\"]*\"|'[^']*'|[^\"'].*?)[,; ]\\s*\\w+=", equals,
				 G_REGEX_RAW, 0))
		return refuse(expected, "one label at a time, or put the value in quotes");

	auto_free char *name = g_strstrip(xasprintf("%.*s", (int)(equals - text), text));
	auto_free char *value = unquote(g_strstrip(xstrdup(equals + 1)));
	auto_free char *printable = text_make_printable(value);
	size_t index = find_or_end(labels->items, name) - labels->items;

	if (!is_portable(name))
		return refuse(
			expected,
			"a name of up to %d letters, digits and underscores that does not start with a digit or __",
			FIXED_LABEL_MAX_NAME_BYTES);
	if (label_find(name) >= 0)
		return refuse(expected, "a name other than %s, which dwell sets itself", name);
	if (!*value || strlen(value) > FIXED_LABEL_MAX_VALUE_BYTES || strcmp(value, printable) != 0)
		return refuse(expected, "a value of 1 to %d bytes of printable UTF-8",
			      FIXED_LABEL_MAX_VALUE_BYTES);
	if (labels->items[index].name)
		return refuse(expected, "only one value for %s", name);
	if (index == FIXED_LABELS_MAX)
		return refuse(expected, "at most %d labels", FIXED_LABELS_MAX);
	labels->items[index] = (struct fixed_label){ take_ptr(name), take_ptr(value) };
	return 0;
}

void fixed_labels_clear(struct fixed_labels *labels)
{
	for (struct fixed_label *label = labels->items; label->name; label++) {
		free((char *)label->name);
		free((char *)label->value);
	}
	*labels = (struct fixed_labels){ 0 };
}

void fixed_labels_use(const struct fixed_labels *labels)
{
	in_use = labels;
}

const struct fixed_label *fixed_labels_get(void)
{
	static const struct fixed_label none;

	return in_use ? in_use->items : &none;
}

const char *fixed_labels_find(const char *name)
{
	return find_or_end(fixed_labels_get(), name)->value;
}
