/* What the sources of unwind rules have in common. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "unwind/unwind_table.h"

/* Virtual addresses from start up to end. */
struct code_range {
	uint64_t start, end;
};

struct rule_span {
	uint64_t start, end;
	struct unwind_rule rule;
};

typedef ARRAY(struct code_range) code_ranges;
typedef ARRAY(struct rule_span) rule_spans;

/* Takes the spans of one function, in ascending order. */
struct rule_sink {
	void (*add)(void *context, const struct rule_span *span);
	void *context;
};

static inline struct unwind_rule rule_of_kind(enum unwind_kind kind)
{
	return (struct unwind_rule){ .kind = kind };
}

static inline void rule_set_place(struct unwind_rule *rule, enum unwind_saved saved,
				  enum unwind_place place, int16_t offset)
{
	rule->places &= ~UNWIND_PLACE_BITS(saved, 15);
	rule->places |= UNWIND_PLACE_BITS(saved, place);
	rule->saved_offset[saved] = offset;
}

/* The rule for code that has saved nothing and whose CFA is @depth bytes above the stack pointer.
 * At a function's first instruction that is 8 on x86-64 and 0 on arm64. */
static inline struct unwind_rule rule_at_depth(bool is_arm64, int32_t depth)
{
	struct unwind_rule rule = { .kind = UNWIND_OFFSET,
				    .cfa_register = is_arm64 ? UNWIND_ARM64_SP : UNWIND_X86_64_SP,
				    .cfa_offset = depth };

	if (!is_arm64)
		rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_AT_CFA, -8);
	return rule;
}
