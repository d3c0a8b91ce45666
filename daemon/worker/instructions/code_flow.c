#include "worker/instructions/code_flow.h"

#include "worker/instructions/arm64_instruction.h"
#include "worker/instructions/x86_instruction.h"

static bool next_x86(struct code_flow *code, struct cursor bytes)
{
	static const enum flow flows[] = {
		[X86_FALLS_THROUGH] = FLOW_FALLS_THROUGH,
		[X86_BRANCHES] = FLOW_BRANCHES,
		[X86_JUMPS] = FLOW_JUMPS,
		[X86_CALLS] = FLOW_CALLS,
		[X86_RETURNS] = FLOW_ENDS,
		[X86_TRAPS] = FLOW_ENDS,
	};
	struct x86_instruction instruction;

	if (!x86_decode(bytes, &instruction))
		return false;
	code->end = instruction.end;
	code->flow = flows[instruction.flow];
	code->target = instruction.target;
	code->slot = instruction.slot;
	code->is_nop = instruction.is_padding && instruction.flow != X86_TRAPS;
	/* Linux goes by the opcode alone, and so takes some vector instructions for jumps. */
	code->is_unprobeable =
		instruction.is_vector || instruction.is_locked || instruction.flow == X86_TRAPS;
	if (code->flow == FLOW_JUMPS && instruction.operand != X86_NO_REGISTER &&
	    code->sums & 1U << instruction.operand)
		code->flow = FLOW_SWITCHES;
	code->sums &= ~instruction.written;
	code->sums |= instruction.adds_registers ? instruction.written : 0;
	return true;
}

/* Follows the two ways in which a register gets the address of code: adrp and ldr from a slot, and
 * the add of a table's entry. */
static void track_arm64(struct code_flow *code, uint32_t word)
{
	unsigned result = word & 31, base = word >> 5 & 31;
	uint64_t page = 0, slot = 0;

	if ((word & 0x9f000000) == 0x90000000) { /* adrp */
		page = arm64_adrp_page(word, code->address);
	} else if ((word & 0xffc00000) == 0xf9400000 && code->pages[base]) { /* ldr */
		slot = code->pages[base] + (uint64_t)(word >> 10 & 0xfff) * 8;
	} else if ((word & 0x3a400000) == 0x28400000) { /* ldp, which has a second result */
		code->pages[word >> 10 & 31] = code->slots[word >> 10 & 31] = 0;
		code->sums &= ~(1U << (word >> 10 & 31));
	}
	code->pages[result] = page;
	code->slots[result] = slot;
	code->sums &= ~(1U << result);
	code->sums |= (uint32_t)((word & 0xff000000) == 0x8b000000) << result; /* add */
}

static bool next_arm64(struct code_flow *code, struct cursor bytes)
{
	static const enum flow flows[] = {
		[ARM64_FALLS_THROUGH] = FLOW_FALLS_THROUGH,
		[ARM64_BRANCHES] = FLOW_BRANCHES,
		[ARM64_JUMPS] = FLOW_JUMPS,
		[ARM64_CALLS] = FLOW_CALLS,
		[ARM64_RETURNS] = FLOW_ENDS,
		[ARM64_LEAVES] = FLOW_ENDS,
	};
	uint32_t word = cursor_unsigned(&bytes, ARM64_INSTRUCTION_BYTES);
	struct arm64_instruction instruction = arm64_decode(word);
	unsigned base = word >> 5 & 31;

	code->end = code->address + ARM64_INSTRUCTION_BYTES;
	code->flow = flows[instruction.flow];
	code->target = code->slot = 0;
	code->is_nop = instruction.is_padding && word;
	/* Traps, system calls and exclusive accesses cannot be stepped. */
	code->is_unprobeable =
		!word || (word & 0xff000000) == 0xd4000000 || (word & 0x3f800000) == 0x08000000;
	if ((word & 0xfe000000) == 0xd6000000 && instruction.flow != ARM64_RETURNS) {
		if (instruction.flow == ARM64_LEAVES)
			code->flow = code->sums & 1U << base ? FLOW_SWITCHES : FLOW_JUMPS;
		code->slot = code->slots[base];
	} else if (instruction.flow == ARM64_CALLS) {
		code->target = code->address + (int64_t)((int32_t)(word << 6) >> 4);
	} else if (code->flow == FLOW_BRANCHES || code->flow == FLOW_JUMPS) {
		code->target =
			code->address + (int64_t)instruction.target * ARM64_INSTRUCTION_BYTES;
	} else if (code->flow == FLOW_FALLS_THROUGH) {
		track_arm64(code, word);
	}
	return !bytes.failed && code->address % ARM64_INSTRUCTION_BYTES == 0;
}

bool code_flow_next(struct code_flow *code)
{
	/* The next instruction is reached from elsewhere, or after a call. */
	if (code->flow != FLOW_FALLS_THROUGH && code->flow != FLOW_BRANCHES)
		*code = (struct code_flow){ .image = code->image, .end = code->end };
	code->address = code->end;
	if (!image_segment_at(code->image, code->address, PF_X))
		return false;

	struct cursor bytes = image_peek(code->image, code->address);

	return code->image->is_arm64 ? next_arm64(code, bytes) : next_x86(code, bytes);
}
