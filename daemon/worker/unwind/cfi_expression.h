/* Recognizes the DWARF expressions that compilers, linkers and libraries really put in CFI. The
 * unwinder runs in the kernel and evaluates none. */
#pragma once

#include "base/cursor.h"

#include "unwind/unwind_table.h"

/* How to find the CFA: the like-named members of struct unwind_rule, before any check of range. */
struct cfi_frame_address {
	enum unwind_kind kind;
	uint64_t base_register;
	int64_t offset, addend;
};

/* The kind is UNWIND_UNSUPPORTED for an expression of no known shape. */
struct cfi_frame_address cfi_match_frame_address(struct cursor expression);
/* Whether @expression is a register plus an offset, and nothing else. */
bool cfi_match_register_offset(struct cursor expression, uint64_t *number, int64_t *offset);
