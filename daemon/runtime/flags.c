#include "runtime/flags.h"

#include "runtime/runtime.h"

static void export_flag(const struct runtime_flag *flag)
{
	const char *own = getenv(flag->variable) ?: "";

	if (own[0] && (!flag->unless || strstr(own, flag->unless)))
		return;

	auto_free char *value = xasprintf("%s%s%s", flag->words, own[0] ? " " : "", own);

	setenv(flag->variable, value, true);
}

void runtime_flags_export(void)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		for (size_t i = 0; i < COUNT_OF((*runtime)->flags); i++)
			if ((*runtime)->flags[i].variable)
				export_flag(&(*runtime)->flags[i]);
}

void runtime_flags_clean_up(const struct profile *recorded)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		if ((*runtime)->clean_up)
			(*runtime)->clean_up(recorded);
}
