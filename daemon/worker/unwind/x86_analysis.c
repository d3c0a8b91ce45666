#include "worker/unwind/x86_analysis.h"

#include "worker/unwind/x86_graph.h"

enum {
	/* Failed trials repeat work. This bounds it. */
	STEPS_PER_NODE = 12,
	CALL_ALIGNMENT = 16,
};

struct path {
	struct x86_node *node;
	struct x86_frame frame;
};

typedef ARRAY(struct path) paths;

struct analysis {
	struct image *image;
	x86_graph graph;
	size_t steps_left;
	/* The trial under way. Paths that go on after a call wait until all others are done, since
	 * a call that never returns is followed by unrelated code. */
	paths open, after_calls;
	ARRAY(struct x86_node *) visited;
	bool starts_function, has_built_frame, has_odd_call;
	/* By a call to it or a return from it; by an aligned call or a path into settled code. */
	bool is_proved, is_supported;
};

static bool is_entry_frame(const struct x86_frame *frame)
{
	return x86_frame_agrees(frame, &X86_ENTRY_FRAME);
}

/* A function leaves, by a return or a tail call, with the frame that it began with. */
static bool leave(struct analysis *analysis, const struct x86_frame *frame)
{
	analysis->is_proved = true;
	return is_entry_frame(frame);
}

static bool follow_jump(struct analysis *analysis, const struct x86_node *node,
			const struct x86_frame *frame)
{
	if (node->target == X86_TO_UNKNOWN) {
		/* A frame that was built and is gone again: a tail call through a pointer. */
		analysis->is_supported |= analysis->starts_function && analysis->has_built_frame &&
					  is_entry_frame(frame);
		return true;
	}
	if (node->target == X86_TO_FUNCTION || analysis->graph.items[node->target].is_called)
		return leave(analysis, frame);
	array_push(&analysis->open, (struct path){ &analysis->graph.items[node->target], *frame });
	return true;
}

/* The ABI aligns the stack at a call. Code in the middle of a function is aligned already, so to
 * mistake it for a function's start leaves its calls 8 bytes off. */
static bool follow_call(struct analysis *analysis, struct x86_node *node,
			const struct x86_frame *frame)
{
	const struct x86_node *callee =
		node->target < 0 ? NULL : &analysis->graph.items[node->target];
	struct x86_node *next = x86_graph_next_code(&analysis->graph, node);
	bool returns = callee && callee->may_return;

	if (frame->depth > 0 && frame->depth % CALL_ALIGNMENT == 0) {
		analysis->is_supported |= analysis->starts_function;
	} else if (frame->depth > 0) {
		/* GCC spares a local callee that needs no alignment. */
		analysis->has_odd_call = true;
		if (!returns)
			return false;
	}
	/* Nothing tells whether a function elsewhere returns. Padding suggests that it does not,
	 * and code that never returns either would have no later check. */
	if (!callee)
		returns = next == node + 1 && (node->is_indirect || next->may_return);
	if (returns && next && !next->is_called)
		array_push(&analysis->after_calls, (struct path){ node + 1, *frame });
	return true;
}

/* Returns false for a contradiction. */
static bool visit(struct analysis *analysis, struct path path)
{
	struct x86_node *node = path.node, *next = x86_graph_next(&analysis->graph, node);
	struct x86_instruction instruction;

	if (node->has_frame) {
		analysis->is_supported |= node->is_settled;
		return x86_frame_agrees(&node->frame, &path.frame);
	}
	if (!analysis->steps_left || (node->is_called && !is_entry_frame(&path.frame)) ||
	    !x86_decode(image_peek(analysis->image, node->address), &instruction))
		return false;
	analysis->steps_left--;
	node->frame = path.frame;
	node->has_frame = true;
	analysis->has_built_frame |= path.frame.depth > X86_ENTRY_FRAME.depth;
	array_push(&analysis->visited, node);

	enum x86_outcome outcome = x86_frame_apply(&path.frame, &instruction);

	if (outcome != X86_FRAME_KNOWN)
		return outcome == X86_FRAME_LOST;
	if (node->flow == X86_RETURNS)
		return !instruction.amount && leave(analysis, &path.frame);
	if (node->flow == X86_CALLS)
		return follow_call(analysis, node, &path.frame);
	if ((node->flow == X86_JUMPS || node->flow == X86_BRANCHES) &&
	    !follow_jump(analysis, node, &path.frame))
		return false;
	if ((node->flow == X86_FALLS_THROUGH || node->flow == X86_BRANCHES) && next)
		array_push(&analysis->open, (struct path){ next, path.frame });
	return true;
}

static bool follow_paths(struct analysis *analysis)
{
	for (;;) {
		while (analysis->open.count)
			if (!visit(analysis, analysis->open.items[--analysis->open.count]))
				return false;
		if (!analysis->after_calls.count)
			return true;

		struct path path = analysis->after_calls.items[--analysis->after_calls.count];
		const struct x86_node *next = x86_graph_next_code(&analysis->graph, path.node - 1);

		if (!next->has_frame || x86_frame_agrees(&next->frame, &path.frame))
			array_push(&analysis->open, path);
	}
}

/* Supposes that @node has @frame, and keeps what follows from that if it holds. */
static bool try_frame(struct analysis *analysis, struct x86_node *node, struct x86_frame frame)
{
	analysis->open.count = analysis->after_calls.count = analysis->visited.count = 0;
	analysis->starts_function = is_entry_frame(&frame);
	analysis->is_proved = node->is_called;
	analysis->is_supported = analysis->has_built_frame = analysis->has_odd_call = false;
	array_push(&analysis->open, (struct path){ node, frame });

	bool holds = follow_paths(analysis) &&
		     (analysis->is_proved || (analysis->is_supported && !analysis->has_odd_call));

	array_foreach(visited, &analysis->visited)
		(*visited)->is_settled = (*visited)->has_frame = holds;
	return holds;
}

/* Returns the last instruction before the node at @index and its padding, or NULL. */
static struct x86_node *code_before(const x86_graph *graph, size_t index)
{
	for (; index && x86_graph_next(graph, &graph->items[index - 1]); index--)
		if (!graph->items[index - 1].is_padding)
			return &graph->items[index - 1];
	return NULL;
}

/* Whether the node at @index still lacks a frame and nothing is sure to run into it. */
static bool is_candidate(const x86_graph *graph, size_t index)
{
	const struct x86_node *node = &graph->items[index];

	if (node->has_frame || node->is_padding)
		return false;

	const struct x86_node *before = code_before(graph, index);

	return node->is_called || !before ||
	       (before->flow != X86_FALLS_THROUGH && before->flow != X86_BRANCHES);
}

static void find_functions(struct analysis *analysis)
{
	const x86_graph *graph = &analysis->graph;

	array_foreach(node, graph)
		if (node->is_called && !node->has_frame)
			try_frame(analysis, node, X86_ENTRY_FRAME);
	/* Backwards, so that a function ending in a call meets its neighbour already settled. */
	for (size_t i = graph->count; i--;)
		if (is_candidate(graph, i))
			try_frame(analysis, &graph->items[i], X86_ENTRY_FRAME);
}

/* What is left may be the cases of a switch, or an aligned loop after a call. */
static void find_continuations(struct analysis *analysis)
{
	const x86_graph *graph = &analysis->graph;
	const struct x86_node *dispatch = NULL;

	for (size_t i = 0; i < graph->count; i++) {
		struct x86_node *node = &graph->items[i];

		if (node->has_frame && node->flow == X86_JUMPS && node->is_indirect &&
		    !is_entry_frame(&node->frame))
			dispatch = node;
		if (node->is_called || !is_candidate(graph, i))
			continue;

		const struct x86_node *before = code_before(graph, i);

		if (before && before->has_frame && before->flow == X86_CALLS &&
		    try_frame(analysis, node, before->frame))
			continue;
		if (dispatch)
			try_frame(analysis, node, dispatch->frame);
	}
}

static void append_rules(const x86_graph *graph, rule_spans *spans)
{
	const struct x86_node *previous = NULL;

	array_foreach(node, graph) {
		if (!node->has_frame)
			continue;
		if (previous && previous->address + previous->length == node->address &&
		    x86_frame_agrees(&previous->frame, &node->frame))
			spans->items[spans->count - 1].end += node->length;
		else
			array_push(spans,
				   (struct rule_span){ node->address, node->address + node->length,
						       x86_frame_rule(&node->frame) });
		previous = node;
	}
}

void x86_analyse(const struct function_index *index, const code_ranges *gaps, rule_spans *spans)
{
	struct analysis analysis = { .image = index->image,
				     .graph = x86_graph_build(index, gaps, spans) };

	analysis.steps_left = STEPS_PER_NODE * analysis.graph.count;
	find_functions(&analysis);
	find_continuations(&analysis);
	append_rules(&analysis.graph, spans);
	array_free(&analysis.visited);
	array_free(&analysis.after_calls);
	array_free(&analysis.open);
	array_free(&analysis.graph);
}
