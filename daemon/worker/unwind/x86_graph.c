#include "worker/unwind/x86_graph.h"

#include "worker/unwind/idioms.h"

enum {
	MAX_ROUNDS = 32
};

typedef ARRAY(uint64_t) addresses;

/* As a PLT stub does. */
static bool jumps_by_slot(const struct x86_instruction *instruction)
{
	return instruction->flow == X86_JUMPS && instruction->slot;
}

/* Compilers keep data out of x86-64 code, so one instruction's end is the next one's start. */
static void decode_gap(struct image *image, struct code_range gap, x86_graph *graph,
		       addresses *targets, rule_spans *spans)
{
	for (uint64_t address = gap.start; address < gap.end;) {
		uint64_t idiom_end = idioms_match(image, address, spans);
		struct x86_instruction instruction;

		if (idiom_end) {
			address = idiom_end;
			continue;
		}
		if (!x86_decode(image_peek(image, address), &instruction) ||
		    instruction.end > gap.end) {
			address++;
			continue;
		}
		array_push(graph, (struct x86_node){
					  .address = address,
					  .target = jumps_by_slot(&instruction) ? X86_TO_FUNCTION
										: X86_TO_UNKNOWN,
					  .length = instruction.end - address,
					  .flow = instruction.flow,
					  .is_padding = instruction.is_padding,
					  .is_indirect = !instruction.target,
				  });
		array_push(targets, instruction.target);
		address = instruction.end;
	}
}

static int compare_with_node(const void *key, const void *item)
{
	const struct x86_node *node = item;
	uint64_t address = *(const uint64_t *)key;

	return address < node->address ? -1 : address >= node->address + node->length;
}

static int32_t resolve(const struct function_index *index, const x86_graph *graph, uint64_t address)
{
	const struct x86_node *node =
		bsearch(&address, graph->items, graph->count, sizeof(*node), compare_with_node);

	if (node)
		return node->address == address ? (int32_t)(node - graph->items) : X86_TO_UNKNOWN;

	const struct indexed_function *function = function_index_find(index, address);
	struct x86_instruction first;
	/* One FDE covers all the stubs of a PLT. */
	bool is_inside =
		function && function->start != address &&
		!(x86_decode(image_peek(index->image, address), &first) && jumps_by_slot(&first));

	return is_inside || !image_segment_at(index->image, address, PF_X) ? X86_TO_UNKNOWN
									   : X86_TO_FUNCTION;
}

struct x86_node *x86_graph_next(const x86_graph *graph, struct x86_node *node)
{
	struct x86_node *next = node + 1;

	if (next == graph->items + graph->count || next->address != node->address + node->length)
		return NULL;
	return next;
}

struct x86_node *x86_graph_next_code(const x86_graph *graph, struct x86_node *node)
{
	do
		node = x86_graph_next(graph, node);
	while (node && node->is_padding);
	return node;
}

static bool leads_to_return(const x86_graph *graph, struct x86_node *node)
{
	const struct x86_node *next = x86_graph_next(graph, node);
	bool by_target = node->target < 0 || graph->items[node->target].may_return;
	bool by_next = !next || next->may_return;

	switch (node->flow) {
	case X86_RETURNS:
		return true;
	case X86_TRAPS:
		return false;
	case X86_JUMPS:
		return by_target;
	case X86_BRANCHES:
		return by_target || by_next;
	case X86_CALLS:
		next = x86_graph_next_code(graph, node);
		return by_target && next && next->may_return && !next->is_called;
	default:
		return by_next;
	}
}

/* What follows a call to abort() is unrelated code. Each round crosses one more backward edge; a
 * function that needs more of them is taken not to return, which costs rules but makes none up. */
static void mark_returns(const x86_graph *graph)
{
	bool has_changed = true;

	for (int round = 0; has_changed && round < MAX_ROUNDS; round++) {
		has_changed = false;
		for (size_t i = graph->count; i--;) {
			struct x86_node *node = &graph->items[i];

			if (!node->may_return && leads_to_return(graph, node))
				node->may_return = has_changed = true;
		}
	}
}

x86_graph x86_graph_build(const struct function_index *index, const code_ranges *gaps,
			  rule_spans *spans)
{
	addresses targets = {};
	x86_graph graph = {};

	array_foreach(gap, gaps)
		decode_gap(index->image, *gap, &graph, &targets, spans);
	for (size_t i = 0; i < targets.count; i++) {
		struct x86_node *node = &graph.items[i];

		if (!node->is_indirect)
			node->target = resolve(index, &graph, targets.items[i]);
		if (node->flow == X86_CALLS && node->target >= 0)
			graph.items[node->target].is_called = true;
	}
	array_free(&targets);
	mark_returns(&graph);
	return graph;
}
