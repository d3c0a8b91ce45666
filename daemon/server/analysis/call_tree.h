/* The call tree, or its heaviest part. It grows from the root, heaviest node first, so the nodes
 * that are left out cost neither time nor memory. */
#pragma once

#include "server/analysis/frames.h"

struct call_node {
	uint32_t frame; /* 0 for the root */
	uint32_t depth;
	/* Indexes. The root's is 0, so 0 also stands for no child and no sibling. */
	uint32_t parent, first_child, next_sibling;
	struct weight self, total;
	/* The callees that were left out: with the self and the children, they make the total. */
	struct weight omitted;
	uint32_t omitted_count;
};

struct call_tree_options {
	double min_share; /* of the root, as weight_reaches() has it, for a node to be there */
	size_t max_nodes; /* 0 for any number */
	/* Follow only the first callee by weight_compare(), while it outweighs the self. */
	bool is_hot_path;
	bool sorts_by_name; /* else siblings are ordered by weight_compare() */
};

/* Returns the nodes, each before its callees and those before its next sibling. There is always
 * the root. The caller frees them. */
struct call_node *call_tree_list(const struct frames *frames,
				 const struct call_tree_options *options, size_t *count);
