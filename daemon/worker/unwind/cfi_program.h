/* Runs the instructions of an FDE, which say how its frame changes from address to address. */
#pragma once

#include "worker/unwind/cfi_entry.h"
#include "worker/unwind/rule.h"

/* Gives @sink rules for all of @function: UNWIND_UNSUPPORTED from an instruction that is corrupt
 * or unknown on. */
void cfi_run(const struct cfi_function *function, bool is_arm64, const struct rule_sink *sink);
