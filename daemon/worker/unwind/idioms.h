/* Pieces of C libraries, linkers and the vDSO that have no CFI, or CFI that is true for only one of
 * the threads that run them. They are known by their instructions, so stripping hides none. */
#pragma once

#include "worker/elf/image.h"
#include "worker/unwind/rule.h"

/* If an idiom, or the code that starts a process, begins at @address, appends its rules to @spans.
 * Returns where it ends, or 0. */
uint64_t idioms_match(struct image *image, uint64_t address, rule_spans *spans);
/* Appends the rules of every idiom that begins in @range, for arm64's instructions of one size. */
void idioms_scan_arm64(struct image *image, struct code_range range, rule_spans *spans);
