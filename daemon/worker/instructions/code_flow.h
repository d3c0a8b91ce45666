/* Where instructions send control, in the same terms for x86-64 and arm64. */
#pragma once

#include "worker/elf/image.h"

enum flow {
	FLOW_FALLS_THROUGH,
	FLOW_BRANCHES, /* or falls through */
	FLOW_JUMPS,
	FLOW_SWITCHES, /* by a table of offsets, within its function */
	FLOW_CALLS,
	FLOW_ENDS, /* returns or traps */
};

/* Set `image` and `end`, and zero the rest. Each code_flow_next() then describes the instruction
 * that follows the one before. */
struct code_flow {
	struct image *image;
	uint64_t address, end;
	enum flow flow;
	/* A jump or call has one of these, or goes where only a run would tell. */
	uint64_t target;
	uint64_t slot; /* the fixed address of the pointer that it goes through */
	bool is_nop;
	bool is_unprobeable; /* the kernel would refuse a uprobe here, or run it wrongly */

	/* What the registers are known to hold. */
	uint32_t sums;
	uint64_t pages[32], slots[32];
};

/* Returns false at bytes that are no instruction, or outside the executable segments. */
bool code_flow_next(struct code_flow *code);
