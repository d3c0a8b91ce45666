#include "object/dwarf_scopes.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "object/naming.h"

enum {
	MAX_NESTING = 512
};

struct scope_walk {
	struct dwarf_scopes *scopes;
	const uint64_t *addresses;
	size_t count, homeless;
	/* Also looks inside types and other functions, where few functions with code are. */
	bool is_thorough;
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

/* Makes @die the innermost scope of the addresses that it holds. Returns its index, or 0 for a real
 * function that holds none. */
static size_t enter(struct scope_walk *walk, Dwarf_Die *die, size_t caller)
{
	struct dwarf_scopes *scopes = walk->scopes;
	struct dwarf_scope scope = { *die, caller, scopes->all.items[caller].depth + 1 };
	struct scope_range range = { 0 };
	bool holds_any = false;

	while (dwarf_scopes_next_range(die, &range))
		for (size_t i = addresses_first_from(walk->addresses, walk->count, range.start);
		     i < walk->count && walk->addresses[i] < range.end; i++) {
			size_t *innermost = &scopes->innermost[i];

			if (*innermost ? scopes->all.items[*innermost].depth >= scope.depth
				       : caller)
				continue;
			walk->homeless -= !*innermost;
			*innermost = scopes->all.count;
			holds_any = true;
		}
	/* Compilers do let an inlined function's code stray outside its inlined caller's. */
	if (!holds_any && !caller)
		return 0;
	array_push(&scopes->all, scope);
	return scopes->all.count - 1;
}

/* @scope is the function that the children of @parent are in, if it holds any address. */
static void visit_children(struct scope_walk *walk, Dwarf_Die *parent, size_t scope, int nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		size_t inner = 0;

		if (tag == DW_TAG_subprogram)
			inner = enter(walk, &die, 0);
		else if (tag == DW_TAG_inlined_subroutine && scope)
			inner = enter(walk, &die, scope);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
			 tag == DW_TAG_catch_block)
			inner = scope;
		if (inner || walk->is_thorough || tag == DW_TAG_namespace || tag == DW_TAG_module)
			visit_children(walk, &die, inner, nesting + 1);
	} while ((walk->homeless || scope) && dwarf_siblingof(&die, &die) == 0);
}

void dwarf_scopes_find(struct dwarf_scopes *scopes, Dwarf_Die *unit, const uint64_t *addresses,
		       size_t count)
{
	struct scope_walk walk = { scopes, addresses, count, count, false };

	*scopes = (struct dwarf_scopes){ .innermost = xcalloc(count, sizeof(size_t)) };
	array_extend(&scopes->all, 1)->caller = 0;
	visit_children(&walk, unit, 0, 0);
	walk.is_thorough = true;
	if (walk.homeless)
		visit_children(&walk, unit, 0, 0);
}

void dwarf_scopes_clear(struct dwarf_scopes *scopes)
{
	array_free(&scopes->all);
	free(take_ptr(scopes->innermost));
}
