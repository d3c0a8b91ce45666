/* Works out unwind rules from arm64 instructions. The kernel's vDSO needs it: it has no CFI, and
 * its leaves have no frame record, so the frame pointer would skip their callers.
 *
 * It supposes that a function starts at some instruction and follows every path from there. The
 * frames on the way are kept only if nothing contradicts them and some path returns. */
#pragma once

#include "worker/elf/image.h"
#include "worker/unwind/rule.h"

/* Appends to @spans the rules that can be proved for @range. */
void arm64_analyse(struct image *image, struct code_range range, rule_spans *spans);
