/* Which functions, real and inlined, hold an address. A unit is walked once for its
 * functions, where dwarf_getscopes() would walk it for each address. Runs in the worker. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct function_range {
	uint64_t start, end;
	Dwarf_Off die;
};

/* What is remembered of a unit between batches. It starts as all zeroes. */
struct unit_functions {
	ARRAY(struct function_range) ranges;
	unsigned searches; /* the second also looks inside types and other functions */
};

struct dwarf_scope {
	Dwarf_Die die;
	size_t caller; /* the scope that this one is inlined in, or 0 */
	unsigned depth;
};

struct dwarf_scopes {
	ARRAY(struct dwarf_scope) all; /* the first stands for none */
	size_t *innermost;             /* for each address, an index in all */
};

/* @addresses ascend. */
void dwarf_scopes_find(struct dwarf_scopes *scopes, Dwarf_Die *unit,
		       struct unit_functions *functions, const uint64_t *addresses, size_t count);
void dwarf_scopes_clear(struct dwarf_scopes *scopes);

struct scope_range {
	Dwarf_Addr start, end, base;
	ptrdiff_t position;
};

/* Moves @range, at first all zeroes, to the next piece of @die's code. Returns false at the end. */
bool dwarf_scopes_next_range(Dwarf_Die *die, struct scope_range *range);
