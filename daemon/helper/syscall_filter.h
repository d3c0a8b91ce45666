/* Loads a seccomp filter from a table. */
#pragma once

#include <seccomp.h>
#include <stddef.h>

struct syscall_rule {
	int call;        /* SCMP_SYS(); one that this architecture lacks is left out */
	uint32_t action; /* 0 allows the call */
	/* All must hold. Those that are left zero do not count. Several rules for one call are
	 * alternatives. */
	struct scmp_arg_cmp when[2];
};

/* Initializers of conditions on the argument at @index. */
#define ARGUMENT_IS(index, value)                                                                  \
	{                                                                                          \
		index, SCMP_CMP_EQ, value, 0                                                       \
	}
#define ARGUMENT_MASKED_IS(index, mask, value)                                                     \
	{                                                                                          \
		index, SCMP_CMP_MASKED_EQ, mask, value                                             \
	}

struct syscall_filter {
	const int *allowed; /* with any arguments */
	size_t allowed_count;
	const struct syscall_rule *rules;
	size_t rule_count;
	int error; /* with which every other call fails */
};

/* Binds the calling thread, and all that it starts, for good. Returns 0 or -errno. */
int syscall_filter_load(const struct syscall_filter *filter);
