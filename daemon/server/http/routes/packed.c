#include "server/http/routes/packed.h"

#include <stdio.h>

#include "base/interner.h"
#include "server/http/routes/paths.h"

struct packer {
	json_object *functions, *files;
	struct interner function_keys, file_names;
	ARRAY(int64_t) frames;  /* three numbers each */
	struct map wait_frames; /* by function */
};

static const char *kind_of(const struct frame *frame)
{
	if (frame->is_process)
		return "process";
	if (!*frame->module && frame->kind == FRAME_NATIVE)
		return "gap";
	return frame_kind_names[frame->kind];
}

/* Functions are told apart by name and kind, so a script's main and C's each keep their colour. */
static uint32_t add_function(struct packer *packer, const char *name, const char *kind,
			     const char *module)
{
	auto_free char *key = xasprintf("%s:%s", kind, name);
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

/* Returns its ID, counting from 1. */
static uint32_t add_frame(struct packer *packer, uint32_t function, const char *file, uint32_t line)
{
	uint32_t file_index = interner_add(&packer->file_names, file, strlen(file) + 1) - 1;

	if (file_index == json_object_array_length(packer->files))
		api_push(packer->files, api_string(file));
	array_push(&packer->frames, function);
	array_push(&packer->frames, file_index);
	array_push(&packer->frames, line);
	return (uint32_t)(packer->frames.count / 3);
}

/* A wait ends in a frame for its reason. A waker was running, so its stack has none: 0. */
static uint32_t add_wait_frame(struct packer *packer, const struct profile *profile, uint32_t id)
{
	const struct label_set *labels = profile_get_labels(profile, id);
	const char *state = profile_get_string(profile, labels->values[LABEL_STATE]);
	const char *reason = profile_get_string(profile, labels->values[LABEL_REASON]);

	if (!sample_traits_of(labels)->has_own_stack ||
	    !(label_state_bit(state) & LABEL_IS_WAITING))
		return 0;

	char name[64];

	snprintf(name, sizeof(name), "%s%s%s", state, *reason ? ": " : "", reason);

	uint32_t function = add_function(packer, name, state, "");
	uint32_t *frame = map_put(&packer->wait_frames, &function, NULL);

	return *frame = *frame ?: add_frame(packer, function, "", 0);
}

static void add_frames(struct packer *packer, const struct frames *frames)
{
	for (uint32_t id = 1; id <= frames_count(frames); id++) {
		const struct frame *frame = frames_get(frames, id);

		add_frame(packer, add_function(packer, frame->name, kind_of(frame), frame->module),
			  frame->line ? frame->file : "", frame->line);
	}
}

static void put_stacks(json_object *root, struct packer *packer, const struct frames *frames,
		       const struct profile *base)
{
	size_t count;
	const struct sample_path *traces = frames_get_traces(frames, &count);
	auto_free struct packed_path *paths = xcalloc(count, sizeof(*paths));

	for (size_t i = 0; i < count; i++) {
		const struct sample_path *trace = &traces[i];

		paths[i] = (struct packed_path){
			.cursor = trace->root,
			.last_frame = add_wait_frame(packer, trace->profile, trace->sample->labels),
			.is_base = trace->profile == base,
			.sample = trace->sample,
		};
	}
	api_put(root, "frames", api_numbers(packer->frames.items, packer->frames.count));
	paths_put(root, paths, count, packer->frames.count / 3, base);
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
	add_frames(&packer, frames);
	put_stacks(root, &packer, frames, base);

	interner_clear(&packer.function_keys);
	interner_clear(&packer.file_names);
	map_clear(&packer.wait_frames);
	array_free(&packer.frames);
	return root;
}
