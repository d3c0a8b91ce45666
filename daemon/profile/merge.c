#include "profile/merge.h"

#include <sys/param.h>

#include "profile/fold.h"
#include "profile/lost.h"

/* Stands for the ID of a label set that is not selected. */
static const uint32_t rejected = UINT32_MAX;

struct merge {
	struct profile *into;
	const struct profile *from;
	const struct selection *selection;
	/* For each ID of @from, the ID in @into, or 0 until it is needed. */
	uint32_t *ids[PROFILE_TABLES];
	int64_t class_totals_ns[FOLD_CLASSES];
	uint32_t lost_stack; /* in @into, or 0 until it is needed */
	ARRAY(struct profile_line) lines;
	ARRAY(uint32_t) locations;
};

typedef uint32_t copy_fn(struct merge *merge, uint32_t id);

static uint32_t copy_once(struct merge *merge, enum profile_table table, copy_fn *copy, uint32_t id)
{
	uint32_t *copied = &merge->ids[table][id];

	if (id && !*copied)
		*copied = copy(merge, id);
	return *copied;
}

static uint32_t copy_string(struct merge *merge, uint32_t id)
{
	return profile_intern_string(merge->into, profile_get_string(merge->from, id));
}

static void move_string(struct merge *merge, uint32_t *id)
{
	*id = copy_once(merge, PROFILE_STRINGS, copy_string, *id);
}

static uint32_t copy_module(struct merge *merge, uint32_t id)
{
	struct profile_module module = *profile_get_module(merge->from, id);

	move_string(merge, &module.path);
	move_string(merge, &module.build_id);
	return profile_intern_module(merge->into, &module);
}

static uint32_t copy_function(struct merge *merge, uint32_t id)
{
	struct profile_function function = *profile_get_function(merge->from, id);

	move_string(merge, &function.name);
	move_string(merge, &function.system_name);
	move_string(merge, &function.file);
	return profile_intern_function(merge->into, &function);
}

static uint32_t copy_location(struct merge *merge, uint32_t id)
{
	struct profile_location location = *profile_get_location(merge->from, id);
	size_t count;
	const struct profile_line *lines = profile_get_lines(merge->from, id, &count);

	location.module = copy_once(merge, PROFILE_MODULES, copy_module, location.module);
	move_string(merge, &location.runtime);
	merge->lines.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct profile_line line = lines[i];

		line.function = copy_once(merge, PROFILE_FUNCTIONS, copy_function, line.function);
		array_push(&merge->lines, line);
	}
	return profile_intern_location(merge->into, &location, merge->lines.items, count);
}

static uint32_t copy_stack_root(struct merge *merge, uint32_t id, size_t depth)
{
	size_t count;
	const uint32_t *locations = profile_get_stack(merge->from, id, &count);

	merge->locations.count = 0;
	for (size_t i = count - MIN(count, depth); i < count; i++)
		array_push(&merge->locations,
			   copy_once(merge, PROFILE_LOCATIONS, copy_location, locations[i]));
	return profile_intern_stack(merge->into, merge->locations.items, merge->locations.count);
}

static uint32_t copy_whole_stack(struct merge *merge, uint32_t id)
{
	return copy_stack_root(merge, id, SIZE_MAX);
}

static bool may_shed(const struct merge *merge, const struct label_set *labels)
{
	return !merge->selection->shed_pid ||
	       merge->selection->shed_pid == labels->values[LABEL_PID];
}

/* @labels are those of the stack's sample or stall. */
static uint32_t copy_stack(struct merge *merge, uint32_t id, uint32_t labels)
{
	if (!id || !merge->selection->drops_stacks ||
	    !may_shed(merge, profile_get_labels(merge->from, labels)))
		return copy_once(merge, PROFILE_STACKS, copy_whole_stack, id);
	if (!merge->lost_stack)
		merge->lost_stack = lost_intern_stack(merge->into, LOSS_NO_MEMORY);
	return merge->lost_stack;
}

static uint32_t copy_any_labels(struct merge *merge, uint32_t id)
{
	struct label_set labels = *profile_get_labels(merge->from, id);
	uint32_t dropped_labels = may_shed(merge, &labels) ? merge->selection->dropped_labels : 0;

	for (int key = 0; key < LABEL_COUNT; key++)
		if (dropped_labels & LABEL_BIT(key))
			labels.values[key] = 0;
		else if (!label_table[key].is_number)
			move_string(merge, &labels.values[key]);
	return profile_intern_labels(merge->into, &labels);
}

static uint32_t copy_labels(struct merge *merge, uint32_t id)
{
	return selection_matches(merge->selection, merge->from, profile_get_labels(merge->from, id))
		       ? copy_any_labels(merge, id)
		       : rejected;
}

static void merge_list(struct merge *merge, enum profile_list list)
{
	size_t count;
	const struct profile_stall *stalls = profile_get_stalls(merge->from, list, &count);

	for (size_t i = 0; i < count; i++) {
		struct profile_stall copy = stalls[i];

		if (copy.duration_ns < merge->selection->min_stall_ns ||
		    !selection_passes_filters(merge->selection, merge->from,
					      profile_get_labels(merge->from, copy.labels)))
			continue;
		copy.labels = copy_any_labels(merge, copy.labels);
		copy.stack = copy_stack(merge, copy.stack, stalls[i].labels);
		copy.waker_stack = copy_stack(merge, copy.waker_stack, stalls[i].labels);
		if (copy.waker_labels)
			copy.waker_labels = copy_any_labels(merge, copy.waker_labels);
		profile_add_stall(merge->into, list, &copy);
	}
}

/* In memory, idle waits count with the others of their state. */
static int64_t *class_total_ns(struct merge *merge, const struct profile_sample *sample)
{
	const struct label_set *labels = profile_get_labels(merge->from, sample->labels);
	const char *state = profile_get_string(merge->from, labels->values[LABEL_STATE]);

	return &merge->class_totals_ns[fold_class(labels->kind, label_state_bit(state), false)];
}

static void merge_sample(struct merge *merge, const struct profile_sample *sample)
{
	struct profile_sample copy = *sample;
	size_t depth = merge->selection->light_depth;

	copy.labels = copy_once(merge, PROFILE_LABEL_SETS, copy_labels, sample->labels);
	if (copy.labels == rejected)
		return;
	if (depth && may_shed(merge, profile_get_labels(merge->from, sample->labels)) &&
	    sample->weight < *class_total_ns(merge, sample) / MERGE_LIGHT_DIVISOR)
		copy.stack = copy_stack_root(merge, sample->stack, depth);
	else
		copy.stack = copy_stack(merge, sample->stack, sample->labels);
	profile_add_sample(merge->into, &copy);
}

/* Durations add up, and so stay true when the wall clock is set between two windows. */
static void merge_range(struct profile_range *into, const struct profile_range *from)
{
	if (!into->duration_ns)
		into->start_unix_ns = from->start_unix_ns;
	else if (from->duration_ns)
		into->start_unix_ns = MIN(into->start_unix_ns, from->start_unix_ns);
	into->duration_ns += from->duration_ns;
	into->period_ns = MAX(into->period_ns, from->period_ns);
	into->sampled_below_ns = MAX(into->sampled_below_ns, from->sampled_below_ns);
	into->shed_labels |= from->shed_labels;
	into->has_shed_frames |= from->has_shed_frames;
	into->unlabelled_kinds |= from->unlabelled_kinds;
	into->shed_stalls += from->shed_stalls;
	if (!into->past.end_unix_ns && !into->past.asked_to_unix_ns)
		into->past = from->past;
}

static void merge_parts(struct profile *into, const struct profile *from,
			const struct selection *selection, const struct profile_sample *samples,
			size_t count)
{
	struct merge merge = { .into = into, .from = from, .selection = selection };

	for (int table = 0; table < PROFILE_TABLES; table++)
		merge.ids[table] = xcalloc(profile_count(from, table) + 1, sizeof(uint32_t));
	for (size_t i = 0; selection->light_depth && i < count; i++)
		*class_total_ns(&merge, &samples[i]) += samples[i].weight;
	for (size_t i = 0; i < count; i++)
		merge_sample(&merge, &samples[i]);
	if (selection_parts(selection) & SELECT_STALLS)
		merge_list(&merge, PROFILE_STALLS);
	if (selection_parts(selection) & SELECT_THREADS)
		merge_list(&merge, PROFILE_THREADS);
	merge_range(profile_range(into), profile_get_range(from));

	for (int table = 0; table < PROFILE_TABLES; table++)
		free(merge.ids[table]);
	array_free(&merge.lines);
	array_free(&merge.locations);
}

void profile_merge(struct profile *into, const struct profile *from,
		   const struct selection *selection)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(from, &count);

	merge_parts(into, from, selection, samples, count);
}

struct profile *profile_with_samples(const struct profile *from,
				     const struct profile_sample *samples, size_t count,
				     uint32_t dropped_labels)
{
	struct profile *copy = profile_new();
	struct selection selection = { .parts = SELECT_SAMPLES | SELECT_LENGTHS,
				       .dropped_labels = dropped_labels };

	merge_parts(copy, from, &selection, samples, count);
	profile_copy_comments(copy, from, "");
	return copy;
}

void profile_copy_comments(struct profile *into, const struct profile *from, const char *prefix)
{
	size_t count;
	const uint32_t *comments = profile_get_comments(from, &count);

	for (size_t i = 0; i < count; i++)
		profile_add_comment(into, "%s%s", prefix, profile_get_string(from, comments[i]));
}
