/* The flow of control through x86-64 code that has no unwind data: a node for each instruction. */
#pragma once

#include "worker/unwind/function_index.h"
#include "worker/unwind/x86_frame.h"

/* In place of a node's index. */
enum {
	X86_TO_UNKNOWN = -1,  /* through a register, or into the middle of something */
	X86_TO_FUNCTION = -2, /* to a function that is not in the graph */
};

struct x86_node {
	uint64_t address;
	struct x86_frame frame; /* if has_frame */
	int32_t target;
	uint8_t length;
	uint8_t flow; /* enum x86_flow */
	bool is_padding : 1, is_called : 1, is_indirect : 1, may_return : 1;
	bool has_frame : 1, is_settled : 1; /* a frame is supposed first, and settled once proved */
};

typedef ARRAY(struct x86_node) x86_graph;

/* Decodes the ascending @gaps. Idioms get no nodes: their rules are appended to @spans. */
x86_graph x86_graph_build(const struct function_index *index, const code_ranges *gaps,
			  rule_spans *spans);

/* Returns the node that directly follows @node, or NULL. */
struct x86_node *x86_graph_next(const x86_graph *graph, struct x86_node *node);
/* As x86_graph_next(), past any padding. */
struct x86_node *x86_graph_next_code(const x86_graph *graph, struct x86_node *node);
