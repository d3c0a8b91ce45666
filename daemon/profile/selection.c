#include "profile/selection.h"

#include <errno.h>
#include <glib.h>

#include "base/text.h"

int selection_add_filter(struct selection *selection, enum label_key key, bool excludes,
			 const char *value)
{
	const struct label *label = &label_table[key];
	struct filter filter = { .key = key, .excludes = excludes };
	uint64_t number = 0;

	if (selection->filters.count >= SELECTION_MAX_FILTERS)
		return -E2BIG;
	if (!*value || (label->choices && !g_strv_contains(label->choices, value)) ||
	    (label->is_number && text_parse_number(value, 0, SELECTION_MAX_NUMBER, &number) < 0))
		return -EINVAL;
	filter.number = (uint32_t)number;
	/* Labels went through the same repair, so a name with a broken character finds itself. */
	filter.text = label->is_number ? NULL : text_make_valid(value);
	array_push(&selection->filters, filter);
	return 0;
}

uint32_t selection_filtered_labels(const struct selection *selection)
{
	uint32_t bits = 0;

	array_foreach(filter, &selection->filters)
		bits |= LABEL_BIT(filter->key);
	return bits;
}

static bool filter_matches(const struct filter *filter, const struct profile *profile,
			   uint32_t value)
{
	if (!filter->text)
		return value == filter->number + 1;

	const char *text = profile_get_string(profile, value);

	if (label_table[filter->key].matches_by_prefix)
		return strncmp(text, filter->text, strlen(filter->text)) == 0;
	return strcmp(text, filter->text) == 0;
}

unsigned selection_parts(const struct selection *selection)
{
	return selection->parts ?: (selection->type ? SELECT_SAMPLES : ~0U);
}

bool selection_matches(const struct selection *selection, const struct profile *profile,
		       const struct label_set *labels)
{
	const struct profile_type *type = selection->type;
	const char *state = profile_get_string(profile, labels->values[LABEL_STATE]);
	bool is_length = sample_traits_of(labels)->is_length;

	if (!(selection_parts(selection) & (is_length ? SELECT_LENGTHS : SELECT_SAMPLES)))
		return false;
	if (type && (!(type->states & label_state_bit(state)) ||
		     (!is_length && labels->kind != type->kind)))
		return false;
	return selection_passes_filters(selection, profile, labels);
}

bool selection_passes_filters(const struct selection *selection, const struct profile *profile,
			      const struct label_set *labels)
{
	uint32_t wanted = 0, matched = 0;

	array_foreach(filter, &selection->filters) {
		bool matches = filter_matches(filter, profile, labels->values[filter->key]);

		if (filter->excludes && matches)
			return false;
		if (!filter->excludes)
			wanted |= LABEL_BIT(filter->key);
		if (matches)
			matched |= LABEL_BIT(filter->key);
	}
	return matched == wanted;
}

void selection_clear(struct selection *selection)
{
	array_foreach(filter, &selection->filters)
		free(filter->text);
	array_free(&selection->filters);
	*selection = (struct selection){ 0 };
}
