#include "worker/unwind/arm64_analysis.h"

#include "base/alloc.h"
#include "worker/instructions/arm64_instruction.h"

enum {
	/* Failed trials repeat work. This bounds it. */
	STEPS_PER_NODE = 12,
	MAX_CONSTANT_DISTANCE = 16,
	MAX_DEPTH_BYTES = INT16_MAX,
};

/* In bytes below the CFA. A function that returns has either saved a register or left it alone, so
 * there is no need to see what writes to it. */
struct frame {
	int32_t depth;
	int32_t fp_depth, lr_depth; /* 0 while the register is not saved */
};

struct node {
	struct arm64_instruction instruction;
	struct frame frame;
	bool has_frame, is_settled;
};

struct path {
	int64_t index;
	struct frame frame;
};

struct analysis {
	ARRAY(struct node) nodes;
	size_t steps_left;
	/* The trial under way. Paths that go on after a call wait until all others are done, since
	 * a call that never returns is followed by unrelated code. */
	ARRAY(struct path) open, after_calls;
	ARRAY(struct node *) visited;
	bool is_proved;
};

static bool frames_agree(const struct frame *a, const struct frame *b)
{
	return a->depth == b->depth && a->fp_depth == b->fp_depth && a->lr_depth == b->lr_depth;
}

/* GCC makes a frame of over 4 KB, and takes it down, with its size in a register. */
static void resolve_constant(struct analysis *analysis)
{
	struct node *last = &analysis->nodes.items[analysis->nodes.count - 1];
	struct arm64_instruction *use = &last->instruction;

	for (size_t back = 1;
	     use->sp_sign && back < analysis->nodes.count && back <= MAX_CONSTANT_DISTANCE;
	     back++) {
		const struct arm64_instruction *earlier = &last[-(ptrdiff_t)back].instruction;

		if (earlier->flow != ARM64_FALLS_THROUGH)
			return;
		if (earlier->result == use->sp_operand) {
			use->sp_change = use->sp_sign * earlier->constant;
			use->loses_sp = !earlier->constant;
			return;
		}
	}
}

/* Returns false if no function's frame can be what this leaves. */
static bool apply(struct frame *frame, const struct arm64_instruction *instruction)
{
	for (int i = 0; i < instruction->stored_count; i++) {
		int32_t depth = frame->depth - instruction->stored_at - 8 * i;

		if (instruction->stored[i] == UNWIND_ARM64_FP && !frame->fp_depth)
			frame->fp_depth = depth;
		if (instruction->stored[i] != UNWIND_ARM64_LR)
			continue;
		/* A second save is the next function's prologue. */
		if (frame->lr_depth)
			return false;
		frame->lr_depth = depth;
	}
	frame->depth -= instruction->sp_change;
	if (frame->fp_depth < 0 || frame->fp_depth > frame->depth)
		frame->fp_depth = 0;
	if (frame->lr_depth < 0 || frame->lr_depth > frame->depth)
		frame->lr_depth = 0;
	return !instruction->loses_sp && frame->depth >= 0 && frame->depth <= MAX_DEPTH_BYTES;
}

/* Returns false for a contradiction. */
static bool visit(struct analysis *analysis, struct path path)
{
	/* A tail call, which leaves no frame behind. */
	if (path.index < 0 || (size_t)path.index >= analysis->nodes.count)
		return !path.frame.depth;

	struct node *node = &analysis->nodes.items[path.index];
	enum arm64_flow flow = node->instruction.flow;

	if (node->has_frame) {
		analysis->is_proved |= node->is_settled;
		return frames_agree(&node->frame, &path.frame);
	}
	if (!analysis->steps_left)
		return false;
	analysis->steps_left--;
	node->frame = path.frame;
	node->has_frame = true;
	array_push(&analysis->visited, node);

	if (!apply(&path.frame, &node->instruction) ||
	    (flow == ARM64_CALLS && !path.frame.lr_depth) ||
	    (flow == ARM64_RETURNS && path.frame.depth))
		return false;
	analysis->is_proved |= flow == ARM64_RETURNS;
	if (flow == ARM64_BRANCHES || flow == ARM64_JUMPS)
		array_push(&analysis->open,
			   (struct path){ path.index + node->instruction.target, path.frame });
	if (flow == ARM64_FALLS_THROUGH || flow == ARM64_BRANCHES)
		array_push(&analysis->open, (struct path){ path.index + 1, path.frame });
	if (flow == ARM64_CALLS)
		array_push(&analysis->after_calls, (struct path){ path.index + 1, path.frame });
	return true;
}

/* Follows @path up to the next calls, and takes it all back at a contradiction. */
static void try_path(struct analysis *analysis, struct path path)
{
	size_t visited_count = analysis->visited.count, call_count = analysis->after_calls.count;
	bool was_proved = analysis->is_proved, holds = true;

	analysis->open.count = 0;
	array_push(&analysis->open, path);
	while (holds && analysis->open.count)
		holds = visit(analysis, analysis->open.items[--analysis->open.count]);
	if (holds)
		return;
	while (analysis->visited.count > visited_count)
		analysis->visited.items[--analysis->visited.count]->has_frame = false;
	analysis->after_calls.count = call_count;
	analysis->is_proved = was_proved;
}

static void try_function(struct analysis *analysis, size_t index)
{
	analysis->visited.count = 0;
	analysis->is_proved = false;
	try_path(analysis, (struct path){ .index = (int64_t)index });
	while (analysis->after_calls.count)
		try_path(analysis, analysis->after_calls.items[--analysis->after_calls.count]);
	array_foreach(visited, &analysis->visited)
		(*visited)->is_settled = (*visited)->has_frame = analysis->is_proved;
}

/* A function can start wherever nothing is sure to run into it. */
static void find_functions(struct analysis *analysis)
{
	bool is_run_into = false;

	for (size_t i = 0; i < analysis->nodes.count; i++) {
		const struct node *node = &analysis->nodes.items[i];
		enum arm64_flow flow = node->instruction.flow;

		if (node->instruction.is_padding)
			continue;
		if (!is_run_into && !node->has_frame)
			try_function(analysis, i);
		is_run_into = flow == ARM64_FALLS_THROUGH || flow == ARM64_BRANCHES;
	}
}

static struct unwind_rule rule_of_frame(const struct frame *frame)
{
	struct unwind_rule rule = rule_at_depth(true, frame->depth);

	if (frame->depth)
		rule_set_place(&rule, UNWIND_SAVED_BASE, UNWIND_LOST, 0);
	if (frame->fp_depth)
		rule_set_place(&rule, UNWIND_SAVED_FP, UNWIND_AT_CFA, (int16_t)-frame->fp_depth);
	if (frame->lr_depth)
		rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_AT_CFA, (int16_t)-frame->lr_depth);
	return rule;
}

static void append_rules(const struct analysis *analysis, uint64_t address, rule_spans *spans)
{
	const struct node *previous = NULL;

	array_foreach(node, &analysis->nodes) {
		uint64_t end = address + ARM64_INSTRUCTION_BYTES;

		if (node->has_frame && previous && frames_agree(&previous->frame, &node->frame))
			spans->items[spans->count - 1].end = end;
		else if (node->has_frame)
			array_push(spans,
				   (struct rule_span){ address, end, rule_of_frame(&node->frame) });
		previous = node->has_frame ? node : NULL;
		address = end;
	}
}

void arm64_analyse(struct image *image, struct code_range range, rule_spans *spans)
{
	struct analysis analysis = {};

	for (uint64_t address = range.start;
	     address < range.end && range.end - address >= ARM64_INSTRUCTION_BYTES;
	     address += ARM64_INSTRUCTION_BYTES) {
		uint32_t word =
			cursor_unsigned_at(image_peek(image, address), 0, ARM64_INSTRUCTION_BYTES);

		array_push(&analysis.nodes, (struct node){ .instruction = arm64_decode(word) });
		resolve_constant(&analysis);
	}
	analysis.steps_left = STEPS_PER_NODE * analysis.nodes.count;
	find_functions(&analysis);
	append_rules(&analysis, range.start, spans);
	array_free(&analysis.visited);
	array_free(&analysis.after_calls);
	array_free(&analysis.open);
	array_free(&analysis.nodes);
}
