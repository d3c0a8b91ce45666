/* A compiler's runtime, as small as one can be, for the code of tests/workloads/toy_jit.c. Its
 * frames have no frame pointer: each is a number, and then the return address.
 *
 * In build/toy/dwell it has the place and the ID of the table's first row, so that no other file
 * has to be compiled again. */
#pragma once

#include "abi/stack.h"

#define RUNTIME_TOY (RUNTIME_NONE + 1)

enum {
	TOY_FRAME_BYTES = 16,
	/* Tells a test where a frame was walked. */
	TOY_IN_KERNEL = 1 << 16,
};

/* The including file first defines toy_stack_word() and toy_add_frame(). */
static inline __attribute__((always_inline)) enum walk_end toy_step(void *walker, struct walk *walk,
								    __u64 frame_bytes)
{
	__u64 sp = walk->registers[UNWIND_SP], number, pc;

	/* The frame is whole only during the call. */
	if (!walk->is_return)
		return WALK_UNSUPPORTED;
	if (toy_stack_word(walker, sp, &number) || toy_stack_word(walker, sp + 8, &pc))
		return WALK_UNREADABLE;
	toy_add_frame(walker, number);
	walk->registers[UNWIND_SP] = sp + frame_bytes;
	walk->pc = pc;
	return WALK_GOES_ON;
}
