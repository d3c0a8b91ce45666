#include "worker/unwind/x86_frame.h"

enum {
	UNKNOWN_DEPTH = -1,
	MAX_DEPTH = 1 << 30,
	/* Of the return address and the saved frame pointer. */
	RECORD_BYTES = 16,
	OVERWRITTEN = 1, /* in place of a slot */
};

static const uint8_t SAVED_REGISTERS[] = {
	[UNWIND_SAVED_BASE] = UNWIND_X86_64_BASE,
	[UNWIND_SAVED_FP] = UNWIND_X86_64_FP,
};

static bool set_depth(struct x86_frame *frame, int64_t depth)
{
	if (depth < (frame->return_register == X86_NO_REGISTER ? 8 : 0) || depth > MAX_DEPTH)
		return false;
	frame->depth = (int32_t)depth;
	/* A function has restored a register by the time that it gives up the slot. */
	for (int saved = 0; saved < UNWIND_SAVED_RA; saved++)
		if (frame->slots[saved] < -depth)
			frame->slots[saved] = 0;
	frame->has_frame_pointer &= depth >= RECORD_BYTES;
	return true;
}

static bool deepen(struct x86_frame *frame, int64_t bytes)
{
	return frame->depth == UNKNOWN_DEPTH || set_depth(frame, frame->depth + bytes);
}

static bool push(struct x86_frame *frame, uint8_t number)
{
	if (frame->depth == 0 && number == frame->return_register)
		frame->return_register = X86_NO_REGISTER;
	if (!deepen(frame, 8))
		return false;
	for (int saved = 0; saved < UNWIND_SAVED_RA; saved++)
		if (number == SAVED_REGISTERS[saved] && !frame->slots[saved] && frame->depth > 0 &&
		    frame->depth <= INT16_MAX)
			frame->slots[saved] = (int16_t)-frame->depth;
	return true;
}

static bool pop(struct x86_frame *frame, uint8_t number)
{
	/* vfork() keeps its return address in a register, out of the child's reach. */
	if (frame->depth == 8 && frame->return_register == X86_NO_REGISTER)
		frame->return_register = number;
	return deepen(frame, -8);
}

static bool move_stack(struct x86_frame *frame, const struct x86_instruction *instruction,
		       bool had_frame_pointer)
{
	switch (instruction->effect) {
	case X86_PUSHES:
		return push(frame, instruction->operand);
	case X86_POPS:
		return pop(frame, instruction->operand);
	case X86_ADDS_TO_SP:
		return deepen(frame, -(int64_t)instruction->amount);
	case X86_SETS_FP:
		frame->has_frame_pointer =
			frame->slots[UNWIND_SAVED_FP] == -RECORD_BYTES && frame->depth > 0 &&
			frame->depth - (int64_t)instruction->amount == RECORD_BYTES;
		return true;
	case X86_SETS_SP:
		return had_frame_pointer &&
		       set_depth(frame, RECORD_BYTES - (int64_t)instruction->amount);
	case X86_LEAVES:
		return had_frame_pointer && set_depth(frame, 8);
	case X86_LOSES_SP:
		frame->depth = UNKNOWN_DEPTH;
		return true;
	default:
		return true;
	}
}

enum x86_outcome x86_frame_apply(struct x86_frame *frame, const struct x86_instruction *instruction)
{
	bool had_frame_pointer = frame->has_frame_pointer;

	if (frame->return_register != X86_NO_REGISTER &&
	    (instruction->flow == X86_CALLS || instruction->written >> frame->return_register & 1))
		return X86_FRAME_IMPOSSIBLE;
	for (int saved = 0; saved < UNWIND_SAVED_RA; saved++)
		if (instruction->written >> SAVED_REGISTERS[saved] & 1 && !frame->slots[saved])
			frame->slots[saved] = OVERWRITTEN;
	if (instruction->written >> UNWIND_X86_64_FP & 1)
		frame->has_frame_pointer = false;
	if (!move_stack(frame, instruction, had_frame_pointer))
		return X86_FRAME_IMPOSSIBLE;
	return frame->depth == UNKNOWN_DEPTH && !frame->has_frame_pointer ? X86_FRAME_LOST
									  : X86_FRAME_KNOWN;
}

bool x86_frame_agrees(const struct x86_frame *a, const struct x86_frame *b)
{
	/* Below a frame pointer, alloca() makes the depth vary. */
	return a->has_frame_pointer == b->has_frame_pointer &&
	       (a->has_frame_pointer || a->depth == b->depth) &&
	       a->return_register == b->return_register &&
	       !memcmp(a->slots, b->slots, sizeof(a->slots));
}

struct unwind_rule x86_frame_rule(const struct x86_frame *frame)
{
	struct unwind_rule rule = rule_at_depth(false, frame->depth);

	if (frame->has_frame_pointer) {
		rule.cfa_register = UNWIND_X86_64_FP;
		rule.cfa_offset = RECORD_BYTES;
	}
	for (int saved = 0; saved < UNWIND_SAVED_RA; saved++)
		if (frame->slots[saved] == OVERWRITTEN)
			rule_set_place(&rule, saved, UNWIND_LOST, 0);
		else if (frame->slots[saved])
			rule_set_place(&rule, saved, UNWIND_AT_CFA, frame->slots[saved]);
	if (frame->return_register != X86_NO_REGISTER)
		rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_IN_REGISTER, frame->return_register);
	return rule;
}
