/* Works out unwind rules from x86-64 instructions.
 *
 * It supposes a frame at some instruction and follows every path from there. The frames on the way
 * are kept only if nothing contradicts them and something confirms them; all else gets no rule. */
#pragma once

#include "worker/unwind/function_index.h"

/* Appends to @spans the rules that can be proved for the ascending @gaps. */
void x86_analyse(const struct function_index *index, const code_ranges *gaps, rule_spans *spans);
