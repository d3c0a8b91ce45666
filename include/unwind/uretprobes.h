/* A return probe, dwell's or another tool's, puts the address of a trampoline in the place of a
 * return address. The kernel keeps the real ones in a list, and a walk takes them from there. */
#pragma once

#include "opaque.h"
#include "unwind/unwind_walk.h"

enum {
	MAX_URETPROBES = 64 /* the kernel's own limit for one thread */
};

struct uretprobe {
	__u64 sp; /* as it is after the return */
	__u64 pc;
	__u64 trampoline;
};

/* Mends a @walk that has stepped onto the trampoline. @list is innermost first, and may begin with
 * calls that longjmp() has left. */
static inline __attribute__((always_inline)) void
uretprobes_restore_pc(const struct uretprobe *list, __u32 count, struct walk *walk)
{
	/* Where arm64 has 52 bits of address, the trampoline lies in those that a step strips. */
	if (!count || unwind_strip_signature(walk->pc ^ list[0].trampoline))
		return;
	for (__u32 i = 0; i < MAX_URETPROBES && i < opaque(count); i++) {
		if (list[i].sp >= walk->registers[UNWIND_SP]) {
			walk->pc = list[i].pc;
			walk->is_return = 1;
			return;
		}
	}
}
