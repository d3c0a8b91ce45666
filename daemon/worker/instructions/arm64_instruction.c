#include "worker/instructions/arm64_instruction.h"

#include "base/alloc.h"
#include "unwind/unwind_table.h"

enum {
	ADRP_PAGE_BITS = 12
};

static const uint32_t NOP = 0xd503201f;

/* The first match counts. An offset is a field of `offset_bits` bits from bit `offset_at`. */
static const struct {
	uint32_t mask, value;
	enum arm64_flow flow;
	uint8_t offset_at, offset_bits;
} FLOWS[] = {
	{ 0xfc000000, 0x14000000, ARM64_JUMPS, 0, 26 },    /* b */
	{ 0xff000000, 0x54000000, ARM64_BRANCHES, 5, 19 }, /* b.cond */
	{ 0x7e000000, 0x34000000, ARM64_BRANCHES, 5, 19 }, /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, ARM64_BRANCHES, 5, 14 }, /* tbz, tbnz */
	{ 0xfc000000, 0x94000000, ARM64_CALLS, 0, 0 },     /* bl */
	{ 0xfeff0000, 0xd63f0000, ARM64_CALLS, 0, 0 },     /* blr, with or without authentication */
	{ 0xffffffff, 0xd65f03c0, ARM64_RETURNS, 0, 0 },   /* ret */
	{ 0xfffffbff, 0xd65f0bff, ARM64_RETURNS, 0, 0 },   /* retaa, retab */
	{ 0xfe000000, 0xd6000000, ARM64_LEAVES, 0, 0 },    /* br and its like */
	{ 0xffe0001f, 0xd4200000, ARM64_LEAVES, 0, 0 },    /* brk */
	{ 0xffff0000, 0x00000000, ARM64_LEAVES, 0, 0 },    /* udf */
};

static int32_t field(uint32_t word, int at, int bits)
{
	return (int32_t)(word >> at & ((1U << bits) - 1));
}

static int32_t signed_field(uint32_t word, int at, int bits)
{
	return field(word, at, bits) - (field(word, at + bits - 1, 1) << bits);
}

/* Register 31 is the stack pointer as the result of a few kinds of arithmetic, else zero. */
static void decode_arithmetic(uint32_t word, struct arm64_instruction *instruction)
{
	bool is_add_immediate = (word & 0x3f800000) == 0x11000000;
	bool is_add_extended = (word & 0x3fe00000) == 0x0b200000;
	bool is_logic_immediate = (word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3;
	bool is_add_vector_length = (word & 0xffa0f000) == 0x04205000;

	if (is_add_immediate && field(word, 5, 5) == UNWIND_ARM64_SP) {
		int32_t bytes = field(word, 10, 12) << 12 * field(word, 22, 1);

		instruction->sp_change = field(word, 30, 1) ? -bytes : bytes;
	} else if (is_add_immediate || is_add_extended || is_logic_immediate ||
		   is_add_vector_length) {
		instruction->loses_sp = true;
	}
	if ((word & 0xbfe0ffff) == 0x8b2063ff) { /* add or sub sp, sp, xN */
		instruction->sp_sign = field(word, 30, 1) ? -1 : 1;
		instruction->sp_operand = field(word, 16, 5);
	}
}

/* For an instruction whose base register is the stack pointer. */
static void decode_access(uint32_t word, struct arm64_instruction *instruction)
{
	/* The indexing modes of pairs and of single registers have the same numbers. */
	enum {
		POST_INDEX = 1,
		PRE_INDEX = 3
	};
	int32_t mode = 0, offset = 0;

	if ((word & 0x3a000000) == 0x28000000) { /* a pair */
		int size = field(word, 30, 2);

		mode = field(word, 23, 2);
		offset = signed_field(word, 15, 7) * (4 << (field(word, 26, 1) ? size : size / 2));
		instruction->stored_count = (word & 0xc4400000) == 0x80000000 ? 2 : 0;
	} else if ((word & 0x3b200000) == 0x38000000) { /* one register, unscaled */
		mode = field(word, 10, 2);
		offset = signed_field(word, 12, 9);
		instruction->stored_count = (word & 0xc4c00000) == 0xc0000000;
	} else if ((word & 0xffc00000) == 0xf9000000) { /* str, scaled */
		offset = field(word, 10, 12) * 8;
		instruction->stored_count = 1;
	} else if ((word & 0xbe800000) == 0x0c800000) { /* vector structures, post-indexed */
		instruction->loses_sp = true;
	}
	instruction->stored[0] = field(word, 0, 5);
	instruction->stored[1] = field(word, 10, 5);
	instruction->stored_at = mode == POST_INDEX ? 0 : offset;
	if (mode == POST_INDEX || mode == PRE_INDEX)
		instruction->sp_change = offset;
}

struct arm64_instruction arm64_decode(uint32_t word)
{
	struct arm64_instruction instruction = { .is_padding = word == NOP || !word };

	for (size_t i = 0; i < COUNT_OF(FLOWS); i++) {
		if ((word & FLOWS[i].mask) != FLOWS[i].value)
			continue;
		instruction.flow = FLOWS[i].flow;
		if (FLOWS[i].offset_bits)
			instruction.target =
				signed_field(word, FLOWS[i].offset_at, FLOWS[i].offset_bits);
		return instruction;
	}
	instruction.result = field(word, 0, 5);
	if ((word & 0xffe00000) == 0xd2800000) /* movz, unshifted */
		instruction.constant = field(word, 5, 16);
	if (field(word, 5, 5) == UNWIND_ARM64_SP)
		decode_access(word, &instruction);
	if (field(word, 0, 5) == UNWIND_ARM64_SP)
		decode_arithmetic(word, &instruction);
	return instruction;
}

uint64_t arm64_adrp_page(uint32_t word, uint64_t address)
{
	int64_t pages = (int64_t)signed_field(word, 5, 19) * 4 + field(word, 29, 2);

	return ((address >> ADRP_PAGE_BITS) + pages) << ADRP_PAGE_BITS;
}
