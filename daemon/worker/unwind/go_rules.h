/* Unwind rules for Go's functions, from how far each has moved the stack pointer. */
#pragma once

#include "worker/elf/go_table.h"
#include "worker/unwind/rule.h"

/* Returns the addresses that @function has rules for. */
struct code_range go_rules_range(const struct go_table *table, const struct go_function *function);
void go_rules_run(const struct go_table *table, const struct go_function *function,
		  const struct rule_sink *sink);
/* Whether the runtime makes up return addresses that are @function's very entry. Their look-up
 * lands on the byte before it. */
bool go_rules_returns_to_entry(const struct go_function *function);
