/* Rules for procedure linkage tables that have no CFI: those of lld, of static programs, and all on
 * arm64. */
#pragma once

#include "worker/elf/image.h"
#include "worker/unwind/rule.h"

bool plt_rules_fit_section(const char *name);
/* Appends the rules for the stubs in @range to @spans. */
void plt_rules_describe(struct image *image, struct code_range range, rule_spans *spans);
