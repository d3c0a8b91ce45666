/* A sample's path has two steps for each frame, first the function and then the place in it. So
 * stacks that differ only in a line fold into that function before they fold into its caller. */
#include "profile/prune.h"

#include <sys/param.h>

#include "base/interner.h"
#include "profile/fold.h"
#include "profile/merge.h"

/* What the two steps of a location compare by. */
struct steps {
	uint32_t function, place;
};

/* The profile, or its base. The IDs of the base's paths follow those of the profile's. */
struct side {
	struct profile **profile;
	struct steps *steps; /* by location */
	uint32_t first_id;
	size_t count; /* of samples */
	ARRAY(struct profile_sample) folded;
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

/* The sides of a difference are compared by their @names alone. Otherwise that is NULL. */
static void add_paths(struct fold *fold, struct side *side, struct interner *names)
{
	struct profile *profile = *side->profile;
	uint32_t locations = profile_count(profile, PROFILE_LOCATIONS);
	const struct profile_sample *samples = profile_get_samples(profile, &side->count);

	side->first_id = (uint32_t)fold->paths.count;
	side->steps = xcalloc(locations + 1, sizeof(*side->steps));
	for (uint32_t id = 1; id <= locations; id++)
		side->steps[id] = names ? intern_names(names, profile, id)
					: (struct steps){ intern_whole_function(profile, id), id };
	for (uint32_t i = 0; i < side->count; i++) {
		size_t frames;
		struct fold_path path = {
			.weight = (double)llabs(samples[i].weight),
			.group = names ? 0 : samples[i].labels,
			.id = side->first_id + i,
			.locations = profile_get_stack(profile, samples[i].stack, &frames),
		};

		path.depth = FOLD_GROUP_DEPTH + 2 * (uint32_t)frames;
		array_push(&fold->paths, path);
	}
}

static struct side *side_of(struct side *sides, const struct fold_path *path)
{
	return &sides[path->id >= sides[0].count];
}

static int compare_paths(void *sides, const struct fold_path *a, const struct fold_path *b,
			 uint32_t *shared_depth)
{
	const struct steps *a_steps = side_of(sides, a)->steps, *b_steps = side_of(sides, b)->steps;
	/* Stacks are leaf first. */
	const uint32_t *x = a->locations + a->depth / 2, *y = b->locations + b->depth / 2;
	uint32_t end = MIN(a->depth, b->depth);

	for (uint32_t depth = FOLD_GROUP_DEPTH; depth < end; depth += 2) {
		struct steps first = a_steps[*--x], second = b_steps[*--y];

		if (first.place == second.place)
			continue;
		*shared_depth = depth + (first.function == second.function);
		return compare_numbers(first.function, second.function)
			       ?: compare_numbers(first.place, second.place);
	}
	*shared_depth = end;
	return compare_numbers(a->depth, b->depth);
}

/* Returns @sample with only the first @depth steps of its path. */
static struct profile_sample shorten(struct profile *profile, struct profile_sample sample,
				     uint32_t depth)
{
	if (depth < FOLD_GROUP_DEPTH)
		sample.labels = profile_intern_labels(
			profile,
			&(struct label_set){
				.kind = profile_get_labels(profile, sample.labels)->kind });
	if (depth <= FOLD_GROUP_DEPTH) {
		uint32_t other = profile_intern_gap(profile, PRUNE_OTHER);

		sample.stack = profile_intern_stack(profile, &other, 1);
		return sample;
	}

	size_t frames, steps = depth - FOLD_GROUP_DEPTH, kept = (steps + 1) / 2;
	const uint32_t *stack = profile_get_stack(profile, sample.stack, &frames);
	auto_free uint32_t *root = xmemdup(stack + frames - kept, kept * sizeof(*root));

	if (steps % 2)
		root[0] = intern_whole_function(profile, root[0]);
	sample.stack = profile_intern_stack(profile, root, kept);
	return sample;
}

static struct pruning shorten_samples(const struct fold *fold, struct side *sides)
{
	struct pruning pruning = { 0 };

	array_foreach(path, &fold->paths) {
		struct side *side = side_of(sides, path);
		struct profile_sample sample = profile_get_samples(
			*side->profile, &side->count)[path->id - side->first_id];

		pruning.total_ns += llabs(sample.weight);
		if (path->kept_depth < path->depth) {
			sample = shorten(*side->profile, sample, path->kept_depth);
			pruning.moved_ns += llabs(sample.weight);
			pruning.has_mixed_labels |= path->kept_depth < FOLD_GROUP_DEPTH;
		}
		array_push(&side->folded, sample);
	}
	return pruning;
}

struct pruning profile_prune(struct profile **profile, struct profile **base, size_t limit)
{
	struct side sides[] = { { .profile = profile }, { .profile = base } };
	struct side *end = sides + (base ? 2 : 1);
	struct fold fold = { .compare = compare_paths,
			     .context = sides,
			     .root_depth = FOLD_GROUP_DEPTH,
			     .max_paths = limit };
	struct interner names = INTERNER_EMPTY;

	for (struct side *side = sides; side < end; side++)
		add_paths(&fold, side, base ? &names : NULL);
	interner_clear(&names);
	fold_paths(&fold);

	struct pruning pruning = shorten_samples(&fold, sides);

	array_free(&fold.paths);
	for (struct side *side = sides; side < end; side++) {
		scoped(profile) *whole = *side->profile;

		*side->profile =
			profile_with_samples(whole, side->folded.items, side->folded.count, 0);
		array_free(&side->folded);
		free(side->steps);
	}
	return pruning;
}
