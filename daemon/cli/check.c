#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "collect/requirements.h"

static const char *verdict(const struct requirement *requirement)
{
	if (requirement->is_met)
		return "ok";
	return requirement->is_required ? "missing" : "warning";
}

int command_check(const struct settings *settings)
{
	struct requirement requirements[REQUIREMENTS_MAX];
	size_t count = requirements_probe(requirements, settings->allow_unsafe_kernel);
	size_t name_width = 0, missing = 0;

	for (size_t i = 0; i < count; i++)
		name_width = MAX(name_width, strlen(requirements[i].name));
	for (size_t i = 0; i < count; i++) {
		const struct requirement *requirement = &requirements[i];
		auto_free char *detail = text_make_printable(requirement->detail);

		printf("%-8s %-*s  %s\n", verdict(requirement), (int)name_width, requirement->name,
		       detail);
		missing += requirement->is_required && !requirement->is_met;
	}
	if (!missing)
		return 0;
	fflush(stdout);
	return log_error(-ENOTSUP, "cannot profile here until what is marked \"missing\" is fixed");
}
