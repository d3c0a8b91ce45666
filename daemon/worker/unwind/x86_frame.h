/* An x86-64 function's frame at one instruction, as the instructions before it have shaped it. */
#pragma once

#include "worker/instructions/x86_instruction.h"
#include "worker/unwind/rule.h"

struct x86_frame {
	int32_t depth; /* from the stack pointer up to the CFA, or negative if that is not known */
	/* For rbx and rbp: where the caller's value is, from the CFA; 0 while it is in place. */
	int16_t slots[UNWIND_SAVED_RA];
	uint8_t return_register; /* where the return address has been popped to */
	bool has_frame_pointer;
};

static const struct x86_frame X86_ENTRY_FRAME = { .depth = 8, .return_register = X86_NO_REGISTER };

enum x86_outcome {
	X86_FRAME_KNOWN,
	X86_FRAME_LOST,       /* the code has moved to another stack */
	X86_FRAME_IMPOSSIBLE, /* no function does that to such a frame */
};

/* Changes @frame as @instruction does. */
enum x86_outcome x86_frame_apply(struct x86_frame *frame,
				 const struct x86_instruction *instruction);
/* Whether two paths with these frames can meet. */
bool x86_frame_agrees(const struct x86_frame *a, const struct x86_frame *b);
struct unwind_rule x86_frame_rule(const struct x86_frame *frame);
