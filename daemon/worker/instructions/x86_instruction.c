#include "worker/instructions/x86_instruction.h"

#include <Zydis/Zydis.h>

#include "unwind/unwind_table.h"

static uint8_t dwarf_number(ZydisRegister part)
{
	static const uint8_t by_encoding[] = {
		0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15
	};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return X86_NO_REGISTER;
	return by_encoding[whole - ZYDIS_REGISTER_RAX];
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted;
}

static enum x86_flow flow_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return X86_CALLS;
	case ZYDIS_MNEMONIC_JMP:
		return X86_JUMPS;
	case ZYDIS_MNEMONIC_RET:
		return X86_RETURNS;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return X86_TRAPS;
	default:
		return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? X86_BRANCHES
									: X86_FALLS_THROUGH;
	}
}

/* Describes a mov or lea that sets its first operand to @base + @amount. */
static void describe_copy(const ZydisDecodedOperand *to, ZydisRegister base, int64_t amount,
			  struct x86_instruction *out)
{
	if (is_register(to, ZYDIS_REGISTER_RBP) && base == ZYDIS_REGISTER_RSP)
		out->effect = X86_SETS_FP;
	else if (is_register(to, ZYDIS_REGISTER_RSP) && base == ZYDIS_REGISTER_RBP)
		out->effect = X86_SETS_SP;
	else if (is_register(to, ZYDIS_REGISTER_RSP) && base == ZYDIS_REGISTER_RSP)
		out->effect = X86_ADDS_TO_SP;
	out->amount = (int32_t)amount;
}

static void describe_indirect(const ZydisDecodedOperand *to, struct x86_instruction *out)
{
	if (to->type == ZYDIS_OPERAND_TYPE_REGISTER)
		out->operand = dwarf_number(to->reg.value);
	else if (to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->mem.base == ZYDIS_REGISTER_RIP)
		out->slot = out->end + to->mem.disp.value;
}

static void describe_operands(const ZydisDecodedInstruction *decoded,
			      const ZydisDecodedOperand *operands, struct x86_instruction *out)
{
	const ZydisDecodedOperand *first = &operands[0], *second = &operands[1];
	bool is_push = decoded->mnemonic == ZYDIS_MNEMONIC_PUSH;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_POP:
		if (decoded->operand_width != 64 || is_register(first, ZYDIS_REGISTER_RSP))
			break;
		out->effect = is_push ? X86_PUSHES : X86_POPS;
		if (first->type == ZYDIS_OPERAND_TYPE_REGISTER)
			out->operand = dwarf_number(first->reg.value);
		break;
	case ZYDIS_MNEMONIC_PUSHFQ:
		out->effect = X86_PUSHES;
		break;
	case ZYDIS_MNEMONIC_POPFQ:
		out->effect = X86_POPS;
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		if (decoded->operand_width == 64)
			out->effect = X86_LEAVES;
		break;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (!is_register(first, ZYDIS_REGISTER_RSP) ||
		    second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
		    second->imm.value.s == INT32_MIN)
			break;
		out->effect = X86_ADDS_TO_SP;
		out->amount = (int32_t)second->imm.value.s;
		if (decoded->mnemonic == ZYDIS_MNEMONIC_SUB)
			out->amount = -out->amount;
		break;
	case ZYDIS_MNEMONIC_MOV:
		if (second->type == ZYDIS_OPERAND_TYPE_REGISTER)
			describe_copy(first, second->reg.value, 0, out);
		break;
	case ZYDIS_MNEMONIC_LEA:
		if (second->mem.index == ZYDIS_REGISTER_NONE)
			describe_copy(first, second->mem.base, second->mem.disp.value, out);
		break;
	default:
		break;
	}
}

bool x86_decode(struct cursor code, struct x86_instruction *out)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!code.left ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.at, code.left, &decoded, operands)))
		return false;
	*out = (struct x86_instruction){
		.end = code.address + decoded.length,
		.flow = flow_of(&decoded),
		.operand = X86_NO_REGISTER,
		.is_padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
			      decoded.mnemonic == ZYDIS_MNEMONIC_INT3,
		.adds_registers = decoded.mnemonic == ZYDIS_MNEMONIC_ADD &&
				  operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER,
		.is_vector = decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY,
		.is_locked = decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK,
	};
	for (int i = 0; i < decoded.operand_count; i++)
		if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			out->written |= 1U << dwarf_number(operands[i].reg.value);
	if (decoded.raw.imm[0].is_relative)
		out->target = out->end + decoded.raw.imm[0].value.u;
	else if (out->flow == X86_JUMPS || out->flow == X86_CALLS)
		describe_indirect(&operands[0], out);
	if (out->flow == X86_RETURNS)
		out->amount = (int32_t)decoded.raw.imm[0].value.u;
	if (out->flow == X86_FALLS_THROUGH && out->written & 1U << UNWIND_X86_64_SP)
		out->effect = X86_LOSES_SP;
	describe_operands(&decoded, operands, out);
	return true;
}
