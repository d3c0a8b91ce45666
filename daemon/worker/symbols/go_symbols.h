/* Names, files, lines and inlined calls of Go code, stripped or not. Runs in the worker. */
#pragma once

#include "object/naming.h"
#include "worker/elf/go_table.h"

/* Stores the frames at a virtual @address in @lines, innermost first and the real function last.
 * Returns how many, at most @capacity; 0 outside Go code. The strings belong to the Elf handle. */
size_t go_symbols_resolve(const struct go_table *table, uint64_t address, struct object_line *lines,
			  size_t capacity);

/* Names each selected place that is Go code. */
void go_symbols_name(Elf *elf, struct naming *naming);
