/* Pieces of C libraries, linkers and the vDSO that have no CFI, or CFI that is true for only one of
 * the threads that run them. They are known by their instructions, so stripping hides none. */
#pragma once

#include "object/image.h"
#include "object/rule.h"

/* If an idiom begins at @address, appends its rules to @spans. Returns where it ends, or 0. */
uint64_t idioms_match(struct image *image, uint64_t address, rule_spans *spans);
/* Appends the rules of every idiom that begins in @range, for arm64's instructions of one size. */
void idioms_scan_arm64(struct image *image, struct code_range range, rule_spans *spans);
/* Appends UNWIND_ROOT for the code at the file's entry point, if a process can start there. */
void idioms_match_entry(struct image *image, rule_spans *spans);
