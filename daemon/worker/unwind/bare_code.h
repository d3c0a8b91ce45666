/* Rules for bare code: the instructions that a file's unwind data leaves out. */
#pragma once

#include "worker/unwind/function_index.h"

/* Returns ascending spans, which the caller frees. The few that overlap a function correct it. */
rule_spans bare_code_describe(struct function_index *index);
