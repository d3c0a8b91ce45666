#include "worker/unwind/cfi_expression.h"

#include <dwarf.h>

static bool accept_operation(struct cursor *expression, uint8_t operation)
{
	return cursor_accept(expression, &operation, 1);
}

static bool read_register_offset(struct cursor *expression, uint64_t *number, int64_t *offset)
{
	*number = cursor_unsigned(expression, 1) - DW_OP_breg0;
	*offset = cursor_sleb128(expression);
	return *number <= DW_OP_breg31 - DW_OP_breg0 && !expression->failed;
}

/* Reads "+ ((rip & 15) >= N) << 3": a PLT stub has pushed a word by its byte N. */
static bool read_plt_term(struct cursor *expression, int64_t *threshold)
{
	static const uint8_t before[] = { DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t after[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };

	if (!cursor_accept(expression, before, sizeof(before)))
		return false;
	*threshold = (int64_t)cursor_unsigned(expression, 1) - DW_OP_lit0;
	return *threshold >= 0 && *threshold < 16 &&
	       cursor_accept(expression, after, sizeof(after));
}

struct cfi_frame_address cfi_match_frame_address(struct cursor expression)
{
	const struct cfi_frame_address unsupported = { .kind = UNWIND_UNSUPPORTED };
	struct cfi_frame_address cfa = { .kind = UNWIND_OFFSET };

	if (!read_register_offset(&expression, &cfa.base_register, &cfa.offset))
		return unsupported;
	if (accept_operation(&expression, DW_OP_deref)) {
		cfa.kind = UNWIND_INDIRECT;
		if (accept_operation(&expression, DW_OP_plus_uconst))
			cfa.addend = (int64_t)cursor_uleb128(&expression);
	} else if (expression.left) {
		cfa.kind = UNWIND_PLT;
		if (!read_plt_term(&expression, &cfa.addend))
			return unsupported;
	}
	return expression.left || expression.failed ? unsupported : cfa;
}

bool cfi_match_register_offset(struct cursor expression, uint64_t *number, int64_t *offset)
{
	return read_register_offset(&expression, number, offset) && !expression.left;
}
