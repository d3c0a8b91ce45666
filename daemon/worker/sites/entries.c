#include "worker/sites/entries.h"

#include "worker/instructions/code_flow.h"

enum {
	MAX_CHECK_INSTRUCTIONS = 12,
	/* The way to morestack saves the registers that hold arguments. */
	MAX_SPILL_INSTRUCTIONS = 64,
	MAX_SKIPPED_INSTRUCTIONS = 64,
	MAX_FUNCTION_BYTES = 1 << 20,
};

static bool leads_to_morestack(const struct go_table *go, uint64_t address)
{
	struct code_flow code = { .image = go->image, .end = address };
	struct go_function callee;

	for (int i = 0; i < MAX_SPILL_INSTRUCTIONS && code_flow_next(&code); i++)
		if (code.flow != FLOW_FALLS_THROUGH)
			return code.flow == FLOW_CALLS &&
			       go_table_function_at(go, code.target, &callee) &&
			       strncmp(callee.name, "runtime.morestack", 17) == 0;
	return false;
}

static uint64_t skip_stack_check(const struct function_index *index, uint64_t address)
{
	struct code_flow code = { .image = index->image, .end = address };
	struct go_function function;

	if (!go_table_function_at(&index->go, address, &function))
		return address;
	/* A large frame has two checks. */
	for (int i = 0; i < MAX_CHECK_INSTRUCTIONS && code_flow_next(&code); i++) {
		if (code.flow == FLOW_BRANCHES && leads_to_morestack(&index->go, code.target))
			address = code.end;
		else if (code.flow != FLOW_FALLS_THROUGH)
			break;
	}
	return address;
}

uint64_t entry_find(const struct function_index *index, uint64_t address)
{
	uint64_t start = skip_stack_check(index, address);
	struct code_flow code = { .image = index->image, .end = start };

	for (int i = 0; i < MAX_SKIPPED_INSTRUCTIONS && code_flow_next(&code); i++) {
		if (code.address != start && entry_is_target(index, address, code.address, false))
			break;
		if (!code.is_unprobeable)
			return code.address;
		if (code.flow != FLOW_FALLS_THROUGH)
			break;
	}
	return 0;
}

bool entry_is_target(const struct function_index *index, uint64_t address, uint64_t target,
		     bool counts_calls)
{
	const struct indexed_function *function = function_index_find(index, address);
	struct code_flow code = { .image = index->image, .end = address };

	while (function && code.end - function->start < function->size &&
	       code.end - address < MAX_FUNCTION_BYTES && code_flow_next(&code))
		if (code.target == target && (counts_calls || code.flow != FLOW_CALLS))
			return true;
	return false;
}
