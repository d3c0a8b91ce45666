#include "profile/fold.h"

#include "base/alloc.h"

/* There are nodes only where paths end or part, and at the roots. Node 0 is above all roots. */
struct node {
	double weight; /* with all that is below */
	uint32_t parent;
	uint32_t depth : 30;
	bool ends_path : 1, is_cut : 1;
};

struct tree {
	struct fold *fold;
	ARRAY(struct node) nodes;
	size_t distinct_paths, roots;
};

static int compare_paths(const void *first, const void *second, void *context)
{
	const struct fold_path *a = first, *b = second;
	const struct fold *fold = context;

	if (a->group != b->group)
		return compare_numbers(a->group, b->group);
	return fold->compare(fold->context, a, b, &(uint32_t){ 0 });
}

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t depth)
{
	array_push(&tree->nodes, (struct node){ .parent = parent, .depth = depth });
	return (uint32_t)tree->nodes.count - 1;
}

/* Returns the node at which path @index parts from the one before, and makes it if it is new. */
static uint32_t find_fork(struct tree *tree, size_t index)
{
	const struct fold_path *path = &tree->fold->paths.items[index];

	if (!index || path[-1].group != path->group)
		return 0;

	uint32_t node = path[-1].node, below = node, depth;

	tree->fold->compare(tree->fold->context, path - 1, path, &depth);
	for (; tree->nodes.items[node].depth > depth; node = tree->nodes.items[node].parent)
		below = node;
	if (tree->nodes.items[node].depth == depth)
		return node;

	uint32_t fork = add_node(tree, node, depth);

	tree->nodes.items[below].parent = fork;
	tree->nodes.items[fork].weight = tree->nodes.items[below].weight;
	return fork;
}

static void add_weight(struct tree *tree, uint32_t node, double weight)
{
	for (; node; node = tree->nodes.items[node].parent)
		tree->nodes.items[node].weight += weight;
}

static void add_path(struct tree *tree, size_t index)
{
	struct fold_path *path = &tree->fold->paths.items[index];
	uint32_t node = find_fork(tree, index);

	if (tree->nodes.items[node].depth < tree->fold->root_depth) {
		node = add_node(tree, node, tree->fold->root_depth);
		tree->roots++;
	}
	if (tree->nodes.items[node].depth < path->depth)
		node = add_node(tree, node, path->depth);
	tree->distinct_paths += !tree->nodes.items[node].ends_path;
	tree->nodes.items[node].ends_path = true;
	path->node = node;
	add_weight(tree, node, path->weight);
}

static bool is_root(const struct tree *tree, const struct node *node)
{
	return node->depth <= tree->fold->root_depth;
}

/* Lightest first. A node never comes before those below it. */
static int compare_nodes(const void *a, const void *b, void *context)
{
	const struct tree *tree = context;
	const struct node *x = &tree->nodes.items[*(const uint32_t *)a];
	const struct node *y = &tree->nodes.items[*(const uint32_t *)b];

	/* With more roots, keeping them all would leave little room for stacks. */
	if (tree->roots <= tree->fold->max_paths / 2 && is_root(tree, x) != is_root(tree, y))
		return is_root(tree, x) ? 1 : -1;
	if (x->weight != y->weight)
		return compare_numbers(x->weight, y->weight);
	return compare_numbers(y->depth, x->depth) ?: compare_numbers(x, y);
}

static void cut(struct tree *tree)
{
	size_t count = tree->nodes.count - 1;
	auto_free uint32_t *order = xcalloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = (uint32_t)i + 1;
	qsort_r(order, count, sizeof(*order), compare_nodes, tree);
	for (size_t i = 0; i < count; i++) {
		struct node *node = &tree->nodes.items[order[i]];
		struct node *parent = &tree->nodes.items[node->parent];
		bool is_light = node->weight < tree->fold->min_weight && !is_root(tree, node);

		if (is_light || tree->distinct_paths > tree->fold->max_paths) {
			node->is_cut = true;
			tree->distinct_paths -= node->ends_path && parent->ends_path;
			parent->ends_path |= node->ends_path;
		} else if (tree->fold->min_weight > 0) {
			/* What stays here does not help a caller to be heavy. */
			add_weight(tree, node->parent, -node->weight);
		}
	}
}

void fold_paths(struct fold *fold)
{
	struct tree tree = { .fold = fold };

	if (!fold->paths.count)
		return;
	qsort_r(fold->paths.items, fold->paths.count, sizeof(struct fold_path), compare_paths,
		fold);
	add_node(&tree, 0, 0);
	for (size_t i = 0; i < fold->paths.count; i++)
		add_path(&tree, i);
	cut(&tree);
	array_foreach(path, &fold->paths) {
		const struct node *node = &tree.nodes.items[path->node];

		while (node->is_cut)
			node = &tree.nodes.items[node->parent];
		path->kept_depth = node->depth;
	}
	array_free(&tree.nodes);
}
