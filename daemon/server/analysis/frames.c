#include "server/analysis/frames.h"

#include <glib.h>

#include "base/interner.h"
#include "base/text.h"

#define UNKNOWN "[unknown]"

const char *const frame_kind_names[FRAME_GENERATED + 1] = {
	[FRAME_NATIVE] = "native",
	[FRAME_KERNEL] = "kernel",
	[FRAME_INTERPRETED] = "interpreted",
	[FRAME_GENERATED] = "generated",
};

struct frame_key {
	uint32_t name, file, line, is_process; /* the first two are texts */
};

/* A frame while the texts can still move. */
struct draft {
	struct frame_key key;
	uint32_t module, file;
	enum frame_kind kind;
	const struct profile *first_seen_in;
};

/* The profile or its base. Runs are known by their IDs until all have been interned. */
struct side {
	const struct profile *profile;
	uint32_t *texts_by_string;
	uint32_t *run_ids_by_location, *run_ids_by_labels;
	const uint32_t **runs_by_location;
};

struct frames {
	struct frames_options options;
	struct side sides[2];
	struct interner texts;
	struct interner runs; /* the frames of a location, outermost first, and then 0 */
	struct map ids;       /* by key */
	ARRAY(struct draft) drafts;
	struct frame *by_id;
	ARRAY(struct sample_path) traces;
	struct weight total;
};

static uint32_t add_text(struct frames *frames, const char *text)
{
	return interner_add(&frames->texts, text, strlen(text) + 1);
}

static const char *get_text(const struct frames *frames, uint32_t text)
{
	return text ? interner_get(&frames->texts, text, NULL) : "";
}

static uint32_t text_of(struct frames *frames, struct side *side, uint32_t string)
{
	if (string && !side->texts_by_string[string]) {
		auto_free char *text =
			text_make_printable(profile_get_string(side->profile, string));

		if (frames->options.drops_semicolons)
			g_strdelimit(text, ";", ':');
		side->texts_by_string[string] = add_text(frames, text);
	}
	return side->texts_by_string[string];
}

static uint32_t reconcile(struct frames *frames, uint32_t known, uint32_t other)
{
	if (known && other && known != other)
		return add_text(frames, FRAMES_SEVERAL);
	return known ?: other;
}

static uint32_t add_frame(struct frames *frames, struct draft draft)
{
	draft.key.name = draft.key.name ?: add_text(frames, UNKNOWN);

	uint32_t *id = map_put(&frames->ids, &draft.key, NULL);

	if (!*id) {
		array_push(&frames->drafts, draft);
		return *id = (uint32_t)frames->drafts.count;
	}

	struct draft *known = &frames->drafts.items[*id - 1];

	/* The base's build may well lie elsewhere. */
	if (known->first_seen_in == draft.first_seen_in) {
		known->module = reconcile(frames, known->module, draft.module);
		known->file = reconcile(frames, known->file, draft.file);
	}
	return *id;
}

static uint32_t add_line(struct frames *frames, struct side *side,
			 const struct profile_location *location, const struct profile_line *line)
{
	const struct profile_function *function =
		profile_get_function(side->profile, line->function);
	struct draft draft = { .key.name = text_of(frames, side, function->name),
			       .file = text_of(frames, side, function->file),
			       .kind = location->kind,
			       .first_seen_in = side->profile };

	if (location->module)
		draft.module = text_of(frames, side,
				       profile_get_module(side->profile, location->module)->path);
	if (frames->options.grain == FRAMES_BY_LINE) {
		draft.key.file = draft.file;
		draft.key.line = line->line;
	} else if (frames->options.grain == FRAMES_BY_MODULE) {
		/* A gap stands for itself. */
		if (draft.module || *get_text(frames, draft.key.name) != '[')
			draft.key.name = draft.module;
		draft.file = 0;
	}
	return add_frame(frames, draft);
}

static void add_locations(struct frames *frames, struct side *side)
{
	uint32_t count = profile_count(side->profile, PROFILE_LOCATIONS);
	ARRAY(uint32_t) run = { 0 };

	side->run_ids_by_location = xcalloc(count + 1, sizeof(uint32_t));
	for (uint32_t id = 1; id <= count; id++) {
		const struct profile_location *location = profile_get_location(side->profile, id);
		size_t left;
		const struct profile_line *lines = profile_get_lines(side->profile, id, &left);

		run.count = 0;
		while (left--)
			array_push(&run, add_line(frames, side, location, &lines[left]));
		array_push(&run, 0);
		side->run_ids_by_location[id] =
			interner_add(&frames->runs, run.items, run.count * sizeof(uint32_t));
	}
	array_free(&run);
}

static void add_processes(struct frames *frames, struct side *side)
{
	uint32_t count = profile_count(side->profile, PROFILE_LABEL_SETS);

	side->run_ids_by_labels = xcalloc(count + 1, sizeof(uint32_t));
	for (uint32_t id = 1; id <= count; id++) {
		const uint32_t *labels = profile_get_labels(side->profile, id)->values;
		uint32_t comm = labels[LABEL_WAKER_COMM] ?: labels[LABEL_COMM], run[2] = { 0 };
		struct frame_key key = { text_of(frames, side, comm), .is_process = true };

		if (frames->options.starts_with_process)
			run[0] = add_frame(frames, (struct draft){ .key = key });
		side->run_ids_by_labels[id] = interner_add(&frames->runs, run, sizeof(run));
	}
}

static void finish_frames(struct frames *frames)
{
	struct frame *frame = frames->by_id = xcalloc(frames->drafts.count + 1, sizeof(*frame));

	*frame = (struct frame){ .name = "[all]", .module = "", .file = "" };
	array_foreach(draft, &frames->drafts)
		*++frame = (struct frame){ .name = get_text(frames, draft->key.name),
					   .module = get_text(frames, draft->module),
					   .file = get_text(frames, draft->file),
					   .line = draft->key.line,
					   .kind = draft->kind,
					   .is_process = draft->key.is_process };
}

/* A waker such as [timer] is both the comm and the root of the stack. */
static void skip_repeated_gap(const struct frames *frames, struct frames_cursor *root)
{
	struct frames_cursor rest = *root;
	const struct frame *process = &frames->by_id[frames_next(&rest)];
	const struct frame *first = &frames->by_id[frames_next(&rest)];

	if (first != frames->by_id && first->name == process->name && *first->name == '[' &&
	    !*rest.run)
		root->locations_left--;
}

static void add_trace(struct frames *frames, const struct side *side,
		      const struct profile_sample *sample)
{
	struct sample_path trace = { .weight = weight_of_sample(side->profile, sample,
								side != frames->sides,
								frames->options.calls_type),
				     .profile = side->profile,
				     .sample = sample };

	if (sample_traits_of(profile_get_labels(side->profile, sample->labels))->is_length &&
	    !frames->options.keeps_lengths)
		return;
	trace.root.run = interner_get(&frames->runs, side->run_ids_by_labels[sample->labels], NULL);
	trace.root.runs_by_location = side->runs_by_location;
	if (sample->stack)
		trace.root.locations =
			profile_get_stack(side->profile, sample->stack, &trace.root.locations_left);
	if (frames->options.starts_with_process)
		skip_repeated_gap(frames, &trace.root);
	weight_add(&frames->total, trace.weight);
	array_push(&frames->traces, trace);
}

static void add_traces(struct frames *frames, struct side *side)
{
	size_t count = profile_count(side->profile, PROFILE_LOCATIONS);

	side->runs_by_location = xcalloc(count + 1, sizeof(*side->runs_by_location));
	for (size_t id = 1; id <= count; id++)
		side->runs_by_location[id] =
			interner_get(&frames->runs, side->run_ids_by_location[id], NULL);

	const struct profile_sample *samples = profile_get_samples(side->profile, &count);

	for (size_t i = 0; i < count; i++)
		add_trace(frames, side, &samples[i]);
}

bool frames_know_processes(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_LABEL_SETS); id++) {
		const uint32_t *labels = profile_get_labels(profile, id)->values;

		if (labels[LABEL_COMM] || labels[LABEL_WAKER_COMM])
			return true;
	}
	return false;
}

struct frames *frames_new(const struct profile *profile, const struct frames_options *options)
{
	struct frames *frames = xcalloc(1, sizeof(*frames));
	const struct side *end = frames->sides + (options->base ? 2 : 1);

	*frames =
		(struct frames){ .options = *options,
				 .sides = { { .profile = profile }, { .profile = options->base } },
				 .texts = INTERNER_EMPTY,
				 .runs = INTERNER_EMPTY,
				 .ids = MAP_OF(struct frame_key, uint32_t) };
	for (struct side *side = frames->sides; side < end; side++) {
		side->texts_by_string = xcalloc(profile_count(side->profile, PROFILE_STRINGS) + 1,
						sizeof(uint32_t));
		add_locations(frames, side);
		add_processes(frames, side);
	}
	finish_frames(frames);
	for (struct side *side = frames->sides; side < end; side++)
		add_traces(frames, side);
	return frames;
}

void frames_free(struct frames *frames)
{
	if (!frames)
		return;
	for (size_t i = 0; i < COUNT_OF(frames->sides); i++) {
		free(frames->sides[i].texts_by_string);
		free(frames->sides[i].run_ids_by_location);
		free(frames->sides[i].run_ids_by_labels);
		free(frames->sides[i].runs_by_location);
	}
	interner_clear(&frames->texts);
	interner_clear(&frames->runs);
	map_clear(&frames->ids);
	array_free(&frames->drafts);
	free(frames->by_id);
	array_free(&frames->traces);
	free(frames);
}

uint32_t frames_count(const struct frames *frames)
{
	return (uint32_t)frames->drafts.count;
}

const struct frame *frames_get(const struct frames *frames, uint32_t id)
{
	return &frames->by_id[id];
}

uint32_t frames_find(const struct frames *frames, const char *name)
{
	for (uint32_t id = 1; id <= frames_count(frames); id++)
		if (!frames->by_id[id].is_process && strcmp(frames->by_id[id].name, name) == 0)
			return id;
	return 0;
}

const struct sample_path *frames_get_traces(const struct frames *frames, size_t *count)
{
	*count = frames->traces.count;
	return frames->traces.items;
}

struct weight frames_total(const struct frames *frames)
{
	return frames->total;
}

int frames_compare(const struct frames *frames, uint32_t a, uint32_t b)
{
	const struct frame *one = &frames->by_id[a], *other = &frames->by_id[b];
	int order = strcmp(one->name, other->name) ?: strcmp(one->file, other->file);

	return order ?: compare_numbers(one->line, other->line);
}
