/* What an x86-64 instruction does to the flow of control and to the stack. */
#pragma once

#include "base/cursor.h"

enum x86_flow {
	X86_FALLS_THROUGH,
	X86_BRANCHES, /* or falls through */
	X86_JUMPS,
	X86_CALLS,
	X86_RETURNS,
	X86_TRAPS,
};

/* A call leaves the stack as it was, and a return is described by its flow alone. */
enum x86_stack_effect {
	X86_KEEPS_STACK,
	X86_PUSHES,
	X86_POPS,
	X86_ADDS_TO_SP, /* rsp += amount */
	X86_SETS_FP,    /* rbp = rsp + amount */
	X86_SETS_SP,    /* rsp = rbp + amount */
	X86_LEAVES,     /* rsp = rbp, then pop rbp */
	X86_LOSES_SP,   /* any other write to rsp */
};

enum {
	X86_NO_REGISTER = 31
};

/* Register numbers are DWARF's. */
struct x86_instruction {
	uint64_t end;
	uint64_t target; /* of a direct branch, jump or call; else 0 */
	uint64_t slot;   /* the fixed address of an indirect jump's or call's pointer; else 0 */
	enum x86_flow flow;
	enum x86_stack_effect effect;
	int32_t amount;
	uint32_t written; /* a bit for each register */
	uint8_t operand;  /* the register pushed, popped or jumped to, or X86_NO_REGISTER */
	bool is_padding;
	bool adds_registers;
	bool is_vector; /* in the encodings of AVX and later */
	bool is_locked;
};

/* Decodes the first instruction of @code. False if it is invalid or cut short. */
bool x86_decode(struct cursor code, struct x86_instruction *out);
