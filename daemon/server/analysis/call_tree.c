#include "server/analysis/call_tree.h"

#include <glib.h>

/* A trace on its way down the tree. */
struct walker {
	struct frames_cursor cursor;
	const struct weight *weight;
	struct walker *next;
};

/* A callee that may become a node, with the walkers that have reached it. */
struct bud {
	struct call_node node;
	struct walker *walkers;
};

struct grower {
	const struct frames *frames;
	const struct call_tree_options *options;
	GSequence *buds; /* heaviest first */
	struct bud **buds_by_frame;
	ARRAY(struct bud *) callees; /* of the node that is being split */
	ARRAY(struct call_node) nodes;
};

/* Among equals the shallower comes first, so that a limit cuts them all at one depth. */
static int compare_buds(const void *a, const void *b, void *frames)
{
	const struct call_node *one = a, *other = b;
	int order = compare_numbers(weight_size(other->total), weight_size(one->total))
			    ?: compare_numbers(one->depth, other->depth);

	if (order)
		return order;
	return compare_numbers(one->parent, other->parent)
		       ?: frames_compare(frames, one->frame, other->frame);
}

/* Moves each walker one frame on: into the node's self, or to one of the grower's callees. */
static void split(struct grower *grower, uint32_t index, struct walker *walkers)
{
	struct call_node *node = &grower->nodes.items[index];

	grower->callees.count = 0;
	for (struct walker *walker = walkers, *next; walker; walker = next) {
		uint32_t frame = frames_next(&walker->cursor);
		struct bud **bud = &grower->buds_by_frame[frame];

		next = walker->next;
		if (!frame) {
			weight_add(&node->self, *walker->weight);
			continue;
		}
		if (!*bud) {
			*bud = xcalloc(1, sizeof(**bud));
			(*bud)->node =
				(struct call_node){ frame, node->depth + 1, .parent = index };
			array_push(&grower->callees, *bud);
		}
		weight_add(&(*bud)->node.total, *walker->weight);
		walker->next = (*bud)->walkers;
		(*bud)->walkers = walker;
	}
	node->omitted = node->total;
	weight_subtract(&node->omitted, node->self);
	node->omitted_count = (uint32_t)grower->callees.count;
}

static int compare_siblings(const struct grower *grower, const struct call_node *a,
			    const struct call_node *b)
{
	return (grower->options->sorts_by_name ? 0 : weight_compare(a->total, b->total))
		       ?: frames_compare(grower->frames, a->frame, b->frame);
}

static const struct bud *find_hot_callee(const struct grower *grower, const struct call_node *node)
{
	const struct bud *hottest = NULL;

	array_foreach(bud, &grower->callees)
		if (!hottest || compare_siblings(grower, &(*bud)->node, &hottest->node) < 0)
			hottest = *bud;
	return hottest && weight_compare(hottest->node.total, node->self) < 0 ? hottest : NULL;
}

static void add_node(struct grower *grower, const struct bud *bud)
{
	uint32_t index = (uint32_t)grower->nodes.count;

	array_push(&grower->nodes, bud->node);
	if (index) {
		weight_subtract(&grower->nodes.items[bud->node.parent].omitted, bud->node.total);
		grower->nodes.items[bud->node.parent].omitted_count--;
	}
	split(grower, index, bud->walkers);

	const struct bud *hottest = grower->options->is_hot_path
					    ? find_hot_callee(grower, &grower->nodes.items[index])
					    : NULL;

	array_foreach(callee, &grower->callees) {
		grower->buds_by_frame[(*callee)->node.frame] = NULL;
		if (weight_reaches((*callee)->node.total, grower->options->min_share,
				   grower->nodes.items[0].total) &&
		    (!grower->options->is_hot_path || *callee == hottest))
			g_sequence_insert_sorted(grower->buds, *callee, compare_buds,
						 (void *)grower->frames);
		else
			free(*callee);
	}
}

static void grow(struct grower *grower)
{
	size_t count, max_nodes = grower->options->max_nodes ?: SIZE_MAX;
	const struct sample_path *traces = frames_get_traces(grower->frames, &count);
	auto_free struct walker *walkers = xcalloc(count + 1, sizeof(*walkers));
	struct bud root = { .node.total = frames_total(grower->frames) };

	for (size_t i = 0; i < count; i++)
		if (weight_is_there(traces[i].weight)) {
			walkers[i] =
				(struct walker){ traces[i].root, &traces[i].weight, root.walkers };
			root.walkers = &walkers[i];
		}
	add_node(grower, &root);
	while (grower->nodes.count < max_nodes && !g_sequence_is_empty(grower->buds)) {
		GSequenceIter *first = g_sequence_get_begin_iter(grower->buds);
		struct bud bud = *(struct bud *)g_sequence_get(first);

		g_sequence_remove(first);
		add_node(grower, &bud);
	}
}

static int compare_by_family(const void *a, const void *b, void *context)
{
	const struct grower *grower = context;
	const struct call_node *one = &grower->nodes.items[*(const uint32_t *)a];
	const struct call_node *other = &grower->nodes.items[*(const uint32_t *)b];

	return compare_numbers(one->parent, other->parent) ?: compare_siblings(grower, one, other);
}

/* Puts the nodes in their final order, and links them. A parent has grown before its children. */
static struct call_node *arrange(struct grower *grower)
{
	size_t count = grower->nodes.count;
	const struct call_node *grown = grower->nodes.items;
	struct call_node *nodes = xcalloc(count, sizeof(*nodes));
	auto_free uint32_t *order = xcalloc(count, sizeof(*order));
	auto_free uint32_t *places = xcalloc(count, sizeof(*places));
	auto_free uint32_t *descendants = xcalloc(count, sizeof(*descendants));

	for (uint32_t i = (uint32_t)count - 1; i > 0; i--) {
		descendants[grown[i].parent] += descendants[i] + 1;
		order[i] = i;
	}
	qsort_r(order + 1, count - 1, sizeof(*order), compare_by_family, grower);
	nodes[0] = grown[0];
	for (size_t i = 1; i < count; i++) {
		uint32_t index = order[i], elder = order[i - 1];
		uint32_t parent = places[grown[index].parent];

		if (elder && grown[elder].parent == grown[index].parent)
			places[index] = nodes[places[elder]].next_sibling =
				places[elder] + descendants[elder] + 1;
		else
			places[index] = nodes[parent].first_child = parent + 1;
		nodes[places[index]] = grown[index];
		nodes[places[index]].parent = parent;
	}
	return nodes;
}

struct call_node *call_tree_list(const struct frames *frames,
				 const struct call_tree_options *options, size_t *count)
{
	auto_free struct bud **buds_by_frame =
		xcalloc(frames_count(frames) + 1, sizeof(*buds_by_frame));
	struct grower grower = {
		.frames = frames,
		.options = options,
		.buds = g_sequence_new(free),
		.buds_by_frame = buds_by_frame,
	};

	grow(&grower);
	g_sequence_free(grower.buds);
	array_free(&grower.callees);

	struct call_node *nodes = arrange(&grower);

	*count = grower.nodes.count;
	array_free(&grower.nodes);
	return nodes;
}
