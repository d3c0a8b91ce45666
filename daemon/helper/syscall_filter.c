#include "helper/syscall_filter.h"

#include <errno.h>

#include "base/alloc.h"

static int add_rule(scmp_filter_ctx context, const struct syscall_rule *rule)
{
	unsigned count = 0;

	while (count < COUNT_OF(rule->when) && rule->when[count].op)
		count++;
	return seccomp_rule_add_array(context, rule->action ?: SCMP_ACT_ALLOW, rule->call, count,
				      rule->when);
}

int syscall_filter_load(const struct syscall_filter *filter)
{
	/* Failing rather than killing lets a library that looks for a file of its own go on. */
	scmp_filter_ctx context = seccomp_init(SCMP_ACT_ERRNO(filter->error));

	if (!context)
		return -ENOSYS;

	int r = 0;

	for (size_t i = 0; i < filter->allowed_count && r == 0; i++)
		r = seccomp_rule_add(context, SCMP_ACT_ALLOW, filter->allowed[i], 0);
	for (size_t i = 0; i < filter->rule_count && r == 0; i++)
		r = add_rule(context, &filter->rules[i]);
	if (r == 0)
		r = seccomp_load(context);
	seccomp_release(context);
	return r;
}
