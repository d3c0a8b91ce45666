/* What an arm64 instruction does to the flow of control and to the stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	ARM64_INSTRUCTION_BYTES = 4
};

enum arm64_flow {
	ARM64_FALLS_THROUGH,
	ARM64_BRANCHES, /* on a condition */
	ARM64_JUMPS,
	ARM64_CALLS,
	ARM64_RETURNS,
	ARM64_LEAVES, /* through a register, or by a trap */
};

struct arm64_instruction {
	enum arm64_flow flow;
	int32_t target;    /* of a branch or a jump, in instructions from this one */
	int32_t sp_change; /* in bytes */
	bool loses_sp;     /* it gives the stack pointer a value that only a run would tell */
	/* If that is by adding (1) or subtracting (-1) a register: which, and the register. */
	int8_t sp_sign;
	uint8_t sp_operand;
	uint8_t result;    /* the register that it writes, if it writes one */
	uint16_t constant; /* what it moves there, or 0 */
	bool is_padding;
	/* The general registers that it stores in a row, from the old stack pointer + stored_at. */
	uint8_t stored[2], stored_count;
	int32_t stored_at;
};

struct arm64_instruction arm64_decode(uint32_t word);
/* Returns the page that the adrp instruction @word gives when it stands at @address. */
uint64_t arm64_adrp_page(uint32_t word, uint64_t address);
