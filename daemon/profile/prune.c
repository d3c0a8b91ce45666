/* A sample is a path: its labels, and then two steps for each frame from the root on, first the
 * function and then the place in it. So stacks that differ only in a line fold into that function
 * before they fold into its caller. The paths form a tree, whose lightest leaves are cut off.
 *
 * The tree has nodes only where paths end or part, which is at most twice the samples. */
#include "profile/prune.h"

#include <sys/param.h>

#include "base/interner.h"
#include "profile/merge.h"

enum {
	LABELS_DEPTH = 1, /* the length of a path that has only its labels */
	SIDES = 2,
};

/* What the two steps of a location compare by. */
struct steps {
	uint32_t function, place;
};

struct side {
	struct profile **profile;
	struct steps *steps; /* by location */
	ARRAY(struct profile_sample) folded;
};

struct path {
	struct side *side;
	const struct profile_sample *sample;
	const uint32_t *stack; /* until the profile changes */
	uint32_t frames, labels, node;
};

struct node {
	uint32_t parent, depth;
	int64_t weight; /* with all that is below */
	bool has_sample, is_cut;
};

struct tree {
	struct side sides[SIDES];
	bool is_difference;
	ARRAY(struct path) paths;
	ARRAY(struct node) nodes; /* the root comes first */
	bool spares_labels;
};

/* Returns the location that stands for all of the function that @id is in. */
static uint32_t intern_whole_function(struct profile *profile, uint32_t id)
{
	struct profile_location location = *profile_get_location(profile, id);
	size_t count;
	const struct profile_line *lines = profile_get_lines(profile, id, &count);
	struct profile_line line = { .function = lines[count - 1].function };

	location.address = 0;
	return profile_intern_location(profile, &location, &line, 1);
}

static struct steps intern_names(struct interner *names, const struct profile *profile, uint32_t id)
{
	auto_buffer text = { 0 };
	struct steps steps = { 0 };
	size_t count;
	const struct profile_line *lines = profile_get_lines(profile, id, &count);

	while (count--) {
		const char *name = profile_get_string(
			profile, profile_get_function(profile, lines[count].function)->name);

		buffer_append(&text, name, strlen(name) + 1);
		steps.place = interner_add(names, text.data, text.size);
		steps.function = steps.function ?: steps.place;
	}
	return steps;
}

static void add_paths(struct tree *tree, struct side *side, struct interner *names)
{
	struct profile *profile = *side->profile;
	uint32_t locations = profile_count(profile, PROFILE_LOCATIONS);
	size_t count, frames;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	side->steps = xcalloc(locations + 1, sizeof(*side->steps));
	for (uint32_t id = 1; id <= locations; id++)
		side->steps[id] =
			tree->is_difference
				? intern_names(names, profile, id)
				: (struct steps){ intern_whole_function(profile, id), id };
	for (size_t i = 0; i < count; i++) {
		const uint32_t *stack = profile_get_stack(profile, samples[i].stack, &frames);

		array_push(&tree->paths,
			   (struct path){ side, &samples[i], stack, (uint32_t)frames,
					  .labels = tree->is_difference ? 0 : samples[i].labels });
	}
}

static uint32_t path_depth(const struct path *path)
{
	return LABELS_DEPTH + 2 * path->frames;
}

static uint32_t path_step(const struct path *path, uint32_t index)
{
	if (index < LABELS_DEPTH)
		return path->labels;
	index -= LABELS_DEPTH;

	const struct steps *steps = &path->side->steps[path->stack[path->frames - 1 - index / 2]];

	return index % 2 ? steps->place : steps->function;
}

static uint32_t shared_depth(const struct path *a, const struct path *b)
{
	if (a->labels != b->labels)
		return 0;

	uint32_t same = 0, frames = a->side == b->side ? MIN(a->frames, b->frames) : 0;

	/* Within a profile, the same location needs no look at its steps. */
	while (same < frames && a->stack[a->frames - 1 - same] == b->stack[b->frames - 1 - same])
		same++;

	uint32_t depth = LABELS_DEPTH + 2 * same, limit = MIN(path_depth(a), path_depth(b));

	while (depth < limit && path_step(a, depth) == path_step(b, depth))
		depth++;
	return depth;
}

static int compare_paths(const void *a, const void *b)
{
	uint32_t depth = shared_depth(a, b);

	if (depth == path_depth(a) || depth == path_depth(b))
		return compare_numbers(path_depth(a), path_depth(b));
	return compare_numbers(path_step(a, depth), path_step(b, depth));
}

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t depth)
{
	array_push(&tree->nodes, (struct node){ .parent = parent, .depth = depth });
	return (uint32_t)tree->nodes.count - 1;
}

/* Returns the node at @depth above @node, which it makes if the path had none there. */
static uint32_t find_fork(struct tree *tree, uint32_t node, uint32_t depth)
{
	uint32_t below = node;

	for (; tree->nodes.items[node].depth > depth; node = tree->nodes.items[node].parent)
		below = node;
	if (tree->nodes.items[node].depth == depth)
		return node;

	uint32_t fork = add_node(tree, node, depth);

	tree->nodes.items[below].parent = fork;
	tree->nodes.items[fork].weight = tree->nodes.items[below].weight;
	return fork;
}

/* Returns how many different paths there are, and counts their different labels. */
static size_t grow(struct tree *tree, size_t *label_sets)
{
	const struct path *previous = NULL;
	size_t distinct = 0;

	array_sort(&tree->paths, compare_paths);
	add_node(tree, 0, 0);
	array_foreach(path, &tree->paths) {
		uint32_t node =
			previous ? find_fork(tree, previous->node, shared_depth(previous, path))
				 : 0;

		if (!node) {
			node = add_node(tree, node, LABELS_DEPTH);
			++*label_sets;
		}
		if (tree->nodes.items[node].depth < path_depth(path))
			node = add_node(tree, node, path_depth(path));
		distinct += !tree->nodes.items[node].has_sample;
		tree->nodes.items[node].has_sample = true;
		path->node = node;
		for (; node; node = tree->nodes.items[node].parent)
			tree->nodes.items[node].weight += llabs(path->sample->weight);
		previous = path;
	}
	return distinct;
}

/* A node never comes before those below it. */
static int first_to_cut(const void *a, const void *b, void *context)
{
	const struct tree *tree = context;
	const struct node *x = &tree->nodes.items[*(const uint32_t *)a];
	const struct node *y = &tree->nodes.items[*(const uint32_t *)b];

	if (tree->spares_labels && (x->depth == LABELS_DEPTH) != (y->depth == LABELS_DEPTH))
		return x->depth == LABELS_DEPTH ? 1 : -1;
	if (x->weight != y->weight)
		return compare_numbers(x->weight, y->weight);
	return compare_numbers(y->depth, x->depth) ?: compare_numbers(x, y);
}

static void cut(struct tree *tree, size_t excess)
{
	size_t count = tree->nodes.count - 1;
	auto_free uint32_t *order = xcalloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = (uint32_t)i + 1;
	qsort_r(order, count, sizeof(*order), first_to_cut, tree);
	for (size_t i = 0; excess; i++) {
		struct node *node = &tree->nodes.items[order[i]];
		struct node *parent = &tree->nodes.items[node->parent];

		node->is_cut = true;
		excess -= parent->has_sample;
		parent->has_sample = true;
	}
}

/* Returns @sample with only the first @depth steps of its path. */
static struct profile_sample shorten(struct profile *profile, struct profile_sample sample,
				     uint32_t depth)
{
	if (depth < LABELS_DEPTH)
		sample.labels = profile_intern_labels(
			profile,
			&(struct label_set){
				.kind = profile_get_labels(profile, sample.labels)->kind });
	if (depth <= LABELS_DEPTH) {
		uint32_t other = profile_intern_gap(profile, PRUNE_OTHER);

		sample.stack = profile_intern_stack(profile, &other, 1);
		return sample;
	}

	size_t frames, steps = depth - LABELS_DEPTH, kept = (steps + 1) / 2;
	const uint32_t *stack = profile_get_stack(profile, sample.stack, &frames);
	auto_free uint32_t *root = xmemdup(stack + frames - kept, kept * sizeof(*root));

	if (steps % 2)
		root[0] = intern_whole_function(profile, root[0]);
	sample.stack = profile_intern_stack(profile, root, kept);
	return sample;
}

static struct pruning fold(struct tree *tree)
{
	struct pruning pruning = { 0 };

	array_foreach(path, &tree->paths) {
		struct profile_sample sample = *path->sample;
		const struct node *node = &tree->nodes.items[path->node];

		pruning.total_ns += llabs(sample.weight);
		if (node->is_cut) {
			while (node->is_cut)
				node = &tree->nodes.items[node->parent];
			sample = shorten(*path->side->profile, sample, node->depth);
			pruning.moved_ns += llabs(sample.weight);
			pruning.has_mixed_labels |= node->depth < LABELS_DEPTH;
		}
		array_push(&path->side->folded, sample);
	}
	return pruning;
}

struct pruning profile_prune(struct profile **profile, struct profile **base, size_t limit)
{
	struct tree tree = { .sides = { { .profile = profile }, { .profile = base } },
			     .is_difference = base };
	struct side *end = tree.sides + (base ? SIDES : 1);
	struct interner names = INTERNER_EMPTY;
	size_t label_sets = 0;

	for (struct side *side = tree.sides; side < end; side++)
		add_paths(&tree, side, &names);
	interner_clear(&names);

	size_t distinct = grow(&tree, &label_sets);

	/* With more sets of labels, keeping them all would leave little room for stacks. */
	tree.spares_labels = label_sets <= limit / 2;
	if (distinct > limit)
		cut(&tree, distinct - limit);

	struct pruning pruning = fold(&tree);

	array_free(&tree.paths);
	array_free(&tree.nodes);
	for (struct side *side = tree.sides; side < end; side++) {
		scoped(profile) *whole = *side->profile;

		*side->profile =
			profile_with_samples(whole, side->folded.items, side->folded.count, 0);
		array_free(&side->folded);
		free(side->steps);
	}
	return pruning;
}
