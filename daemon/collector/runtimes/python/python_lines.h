/* CPython's tables from instructions to lines, in the formats of 3.9, of 3.10, and since 3.11. */
#pragma once

#include "base/cursor.h"

/* Returns the line of the instruction at byte @instruction, or 0 if it has none or @table does not
 * tell. Takes any bytes. */
uint32_t python_line_of(unsigned minor_version, struct cursor table, int32_t first_line,
			int32_t instruction);
