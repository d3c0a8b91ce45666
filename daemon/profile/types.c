#include "profile/types.h"

#include <errno.h>
#include <string.h>

int sample_kind_owning(enum label_key key)
{
	for (int kind = 0; kind < SAMPLE_KINDS; kind++)
		if (sample_traits[kind].own_labels & LABEL_BIT(key))
			return kind;
	return -ENOENT;
}

bool sample_kind_has_label(enum sample_kind kind, enum label_key key)
{
	return sample_traits[kind].own_labels & LABEL_BIT(key) || sample_kind_owning(key) < 0;
}

const struct profile_type *profile_type_find(const char *name)
{
	for (const struct profile_type *type = profile_types; type->name; type++)
		if (strcmp(type->name, name) == 0)
			return type;
	return NULL;
}

const struct profile_type *profile_type_find_pushed(enum sample_kind kind, unsigned state)
{
	for (const struct profile_type *type = profile_types; type->name; type++)
		if (type->otlp_name && type->kind == kind && type->states & state)
			return type;
	return NULL;
}

bool profile_type_is_time(const struct profile_type *type)
{
	return strcmp(type->unit, UNIT_NANOSECONDS) == 0;
}

bool profile_type_is_calls(const struct profile_type *type)
{
	return type && type->is_calls;
}
