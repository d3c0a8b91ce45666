/* A stretch of the kernel's code. */
#pragma once

#include <linux/types.h>

struct kernel_span {
	__u64 start, end;
};

static inline int kernel_span_holds(const struct kernel_span *span, __u64 address)
{
	return address >= span->start && address < span->end;
}
