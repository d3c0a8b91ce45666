#include "api/packed.h"

#include <stdio.h>

#include "base/interner.h"
#include "render/frames.h"

typedef ARRAY(int64_t) number_list;

enum figure {
	WEIGHT,
	COUNT,
	BASE_WEIGHT,
	BASE_COUNT,
	FIGURES
};

static const char *const figure_names[FIGURES] = { "weights", "counts", "base_weights",
						   "base_counts" };

static const char *const kind_names[] = { [FRAME_NATIVE] = "native",
					  [FRAME_KERNEL] = "kernel",
					  [FRAME_INTERPRETED] = "interpreted",
					  [FRAME_GENERATED] = "generated" };

/* Paths need only lie next to those that start alike. Sorting by a few bits of the hashes of their
 * first 2, 4, 6... frames does that, and mostly without reading the paths. */
enum {
	ORDER_STEP_FRAMES = 2,
	ORDER_STEP_BITS = 5,
};

struct path {
	uint64_t order;
	const uint32_t *frames; /* indexes of the packed frames, root first */
	size_t depth;
	const struct trace *trace;
};

struct packer {
	json_object *functions, *files;
	struct interner function_keys, file_names;
	number_list frames;     /* three numbers each */
	struct map wait_frames; /* by function */
	ARRAY(uint32_t) steps;  /* all paths, end to end */
	ARRAY(struct path) paths;
};

static const char *kind_of(const struct frame *frame)
{
	if (frame->is_process)
		return "process";
	if (!*frame->module && frame->kind == FRAME_NATIVE)
		return "gap";
	return kind_names[frame->kind];
}

/* Functions are told apart by name alone, as in every report. What is no code is in a @space of
 * its own. */
static uint32_t add_function(struct packer *packer, const char *space, const char *name,
			     const char *kind, const char *module)
{
	auto_free char *key = xasprintf("%s:%s", space, name);
	uint32_t index = interner_add(&packer->function_keys, key, strlen(key)) - 1;

	if (index == json_object_array_length(packer->functions)) {
		json_object *function = api_push(packer->functions, json_object_new_object());

		api_put(function, "name", api_string(name));
		api_put(function, "kind", api_string(kind));
	}

	json_object *function = json_object_array_get_idx(packer->functions, index);
	const char *known = json_object_get_string(json_object_object_get(function, "module"));

	if (*module && (!known || strcmp(known, module) != 0))
		api_put(function, "module", api_string(known ? FRAMES_SEVERAL : module));
	return index;
}

static uint32_t add_frame(struct packer *packer, uint32_t function, const char *file, uint32_t line)
{
	uint32_t file_index = interner_add(&packer->file_names, file, strlen(file) + 1) - 1;

	if (file_index == json_object_array_length(packer->files))
		api_push(packer->files, api_string(file));
	array_push(&packer->frames, function);
	array_push(&packer->frames, file_index);
	array_push(&packer->frames, line);
	return (uint32_t)(packer->frames.count / 3 - 1);
}

/* A wait ends in a frame for its reason. A waker was running, so its stack has none. */
static void add_wait_frame(struct packer *packer, const struct trace *trace)
{
	const struct label_set *labels = profile_get_labels(trace->profile, trace->sample->labels);
	const char *state = profile_get_string(trace->profile, labels->values[LABEL_STATE]);
	const char *reason = profile_get_string(trace->profile, labels->values[LABEL_REASON]);

	if (labels->kind != SAMPLE_TIME || !(label_state_bit(state) & LABEL_IS_WAITING))
		return;

	char name[64];

	snprintf(name, sizeof(name), "%s%s%s", state, *reason ? ": " : "", reason);

	uint32_t function = add_function(packer, "wait", name, state, "");
	uint32_t *frame = map_put(&packer->wait_frames, &function, NULL);

	/* Frame 0 is a process's or a function's. */
	*frame = *frame ?: add_frame(packer, function, "", 0);
	array_push(&packer->steps, *frame);
}

static void add_steps(struct packer *packer, struct frames_cursor cursor)
{
	uint32_t chunk[64];
	size_t count;

	do {
		for (count = 0; count < COUNT_OF(chunk) && (chunk[count] = frames_next(&cursor));)
			chunk[count++]--;
		memcpy(array_extend(&packer->steps, count), chunk, count * sizeof(*chunk));
	} while (count == COUNT_OF(chunk));
}

static uint64_t order_of(const struct path *path)
{
	uint64_t order = 0, hash = 0;
	size_t depth = 0;

	for (int step = 1; step <= 64 / ORDER_STEP_BITS; step++) {
		for (; depth < path->depth && depth < (size_t)step * ORDER_STEP_FRAMES; depth++)
			hash = (hash + path->frames[depth] + 1) * 0x9e3779b97f4a7c15;
		order = order << ORDER_STEP_BITS | hash >> (64 - ORDER_STEP_BITS);
	}
	return order;
}

static void add_paths(struct packer *packer, const struct frames *frames)
{
	size_t count, offset = 0;
	const struct trace *traces = frames_get_traces(frames, &count);

	for (uint32_t id = 1; id <= frames_count(frames); id++) {
		const struct frame *frame = frames_get(frames, id);

		add_frame(packer,
			  add_function(packer, frame->is_process ? "process" : "code", frame->name,
				       kind_of(frame), frame->module),
			  frame->line ? frame->file : "", frame->line);
	}
	for (const struct trace *trace = traces; trace < traces + count; trace++) {
		size_t start = packer->steps.count;

		add_steps(packer, trace->root);
		add_wait_frame(packer, trace);
		array_push(&packer->paths,
			   (struct path){ .depth = packer->steps.count - start, .trace = trace });
	}
	array_foreach(path, &packer->paths) {
		path->frames = packer->steps.items + offset;
		path->order = order_of(path);
		offset += path->depth;
	}
}

static size_t shared_depth(const struct path *a, const struct path *b)
{
	size_t depth = 0;

	while (depth < a->depth && depth < b->depth && a->frames[depth] == b->frames[depth])
		depth++;
	return depth;
}

static int compare_paths(const void *one, const void *other)
{
	const struct path *a = one, *b = other;

	if (a->order != b->order)
		return compare_numbers(a->order, b->order);

	size_t depth = shared_depth(a, b);

	if (depth == a->depth || depth == b->depth)
		return compare_numbers(a->depth, b->depth);
	return compare_numbers(a->frames[depth], b->frames[depth]);
}

static void put_numbers(json_object *root, const char *key, number_list *numbers)
{
	api_put(root, key, api_numbers(numbers->items, numbers->count));
	array_free(numbers);
}

static void append_path(struct buffer *stacks, number_list *scratch, const struct path *path,
			size_t shared)
{
	scratch->count = 0;

	int64_t *number = array_extend(scratch, 2 + path->depth - shared);

	*number++ = (int64_t)shared;
	*number++ = (int64_t)(path->depth - shared);
	for (size_t i = shared; i < path->depth; i++)
		*number++ = path->frames[i];
	api_append_numbers(stacks, scratch->items, scratch->count);
}

static void put_stacks(json_object *root, struct packer *packer, const struct profile *base)
{
	struct buffer stacks = { 0 };
	number_list scratch = { 0 }, figures[FIGURES] = { 0 };
	const struct path *previous = &(struct path){ 0 };
	int figure_count = base ? FIGURES : BASE_WEIGHT;

	array_sort(&packer->paths, compare_paths);
	array_foreach(path, &packer->paths) {
		size_t shared = shared_depth(previous, path);
		number_list *sums = &figures[path->trace->profile == base ? BASE_WEIGHT : WEIGHT];

		if (!stacks.size || shared < path->depth || shared < previous->depth) {
			append_path(&stacks, &scratch, path, shared);
			for (int figure = 0; figure < FIGURES; figure++)
				array_push(&figures[figure], 0);
		}
		sums[WEIGHT].items[sums->count - 1] += path->trace->sample->weight_ns;
		sums[COUNT].items[sums->count - 1] += path->trace->sample->count;
		previous = path;
	}
	api_put(root, "stacks", api_take_numbers(&stacks));
	array_free(&scratch);
	for (int figure = 0; figure < FIGURES; figure++) {
		if (figure < figure_count)
			put_numbers(root, figure_names[figure], &figures[figure]);
		array_free(&figures[figure]);
	}
}

json_object *packed_profile(const struct profile *profile, const struct profile *base)
{
	scoped(frames) *frames =
		frames_new(profile, &(struct frames_options){ .base = base,
							      .grain = FRAMES_BY_LINE,
							      .starts_with_process = true });
	json_object *root = json_object_new_object();
	json_object *comments = api_put(root, "comments", json_object_new_array());
	struct packer packer = { .functions = api_put(root, "functions", json_object_new_array()),
				 .files = api_put(root, "files", json_object_new_array()),
				 .function_keys = INTERNER_EMPTY,
				 .file_names = INTERNER_EMPTY,
				 .wait_frames = MAP_OF(uint32_t, uint32_t) };
	size_t count;
	const uint32_t *strings = profile_get_comments(profile, &count);

	for (size_t i = 0; i < count; i++)
		api_push(comments, api_string(profile_get_string(profile, strings[i])));
	api_put(root, "duration_ns",
		json_object_new_uint64(profile_get_range(profile)->duration_ns));
	add_paths(&packer, frames);
	put_numbers(root, "frames", &packer.frames);
	put_stacks(root, &packer, base);

	interner_clear(&packer.function_keys);
	interner_clear(&packer.file_names);
	map_clear(&packer.wait_frames);
	array_free(&packer.steps);
	array_free(&packer.paths);
	return root;
}
