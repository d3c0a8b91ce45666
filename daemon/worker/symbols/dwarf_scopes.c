#include "worker/symbols/dwarf_scopes.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "object/naming.h"

enum {
	MAX_NESTING = 512
};

struct scope_walk {
	struct dwarf_scopes *scopes;
	const uint64_t *addresses;
	size_t count;
};

bool dwarf_scopes_next_range(Dwarf_Die *die, struct scope_range *range)
{
	/* A linker moves the code that it discards to address 0 or 1, over code that stays. */
	while ((range->position = dwarf_ranges(die, range->position, &range->base, &range->start,
					       &range->end)) > 0)
		if (range->start > 1 && range->start < range->end)
			return true;
	return false;
}

static void list_functions(struct unit_functions *functions, Dwarf_Die *parent, int nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		struct scope_range range = { 0 };

		while (tag == DW_TAG_subprogram && dwarf_scopes_next_range(&die, &range))
			array_push(&functions->ranges,
				   (struct function_range){ range.start, range.end,
							    dwarf_dieoffset(&die) });
		if (functions->searches || tag == DW_TAG_namespace || tag == DW_TAG_module)
			list_functions(functions, &die, nesting + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct function_range *a = left, *b = right;

	return compare_numbers(a->start, b->start) ?: compare_numbers(a->die, b->die);
}

static int compare_to_range(const void *key, const void *item)
{
	const struct function_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address >= range->end;
}

static const struct function_range *find_function(struct unit_functions *functions, Dwarf_Die *unit,
						  uint64_t address)
{
	for (;; functions->searches++) {
		const struct function_range *found =
			functions->ranges.count
				? bsearch(&address, functions->ranges.items,
					  functions->ranges.count, sizeof(*found), compare_to_range)
				: NULL;

		if (found || functions->searches == 2)
			return found;
		functions->ranges.count = 0;
		list_functions(functions, unit, 0);
		array_sort(&functions->ranges, compare_ranges);
	}
}

/* Makes @die the innermost scope of the addresses that it holds, and returns its index. */
static size_t enter(struct scope_walk *walk, Dwarf_Die *die, size_t caller)
{
	struct dwarf_scopes *scopes = walk->scopes;
	struct dwarf_scope scope = { *die, caller, scopes->all.items[caller].depth + 1 };
	struct scope_range range = { 0 };

	while (dwarf_scopes_next_range(die, &range))
		for (size_t i = addresses_first_from(walk->addresses, walk->count, range.start);
		     i < walk->count && walk->addresses[i] < range.end; i++) {
			size_t *innermost = &scopes->innermost[i];

			if (*innermost ? scopes->all.items[*innermost].depth < scope.depth
				       : !caller)
				*innermost = scopes->all.count;
		}
	array_push(&scopes->all, scope);
	return scopes->all.count - 1;
}

/* Visits all, since compilers let an inlined function's code stray outside its inlined caller's. */
static void visit_inlined(struct scope_walk *walk, Dwarf_Die *parent, size_t scope, int nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine)
			visit_inlined(walk, &die, enter(walk, &die, scope), nesting + 1);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
			 tag == DW_TAG_catch_block)
			visit_inlined(walk, &die, scope, nesting + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

void dwarf_scopes_find(struct dwarf_scopes *scopes, Dwarf_Die *unit,
		       struct unit_functions *functions, const uint64_t *addresses, size_t count)
{
	struct scope_walk walk = { scopes, addresses, count };

	*scopes = (struct dwarf_scopes){ .innermost = xcalloc(count, sizeof(size_t)) };
	array_push(&scopes->all, (struct dwarf_scope){ 0 });
	for (size_t i = 0; i < count; i++) {
		const struct function_range *function =
			scopes->innermost[i] ? NULL : find_function(functions, unit, addresses[i]);
		Dwarf_Die die;

		if (function && dwarf_offdie(dwarf_cu_getdwarf(unit->cu), function->die, &die))
			visit_inlined(&walk, &die, enter(&walk, &die, 0), 0);
	}
}

void dwarf_scopes_clear(struct dwarf_scopes *scopes)
{
	array_free(&scopes->all);
	free(take_ptr(scopes->innermost));
}
