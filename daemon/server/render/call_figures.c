#include "server/render/call_figures.h"

#include <sys/param.h>

#include "base/text.h"
#include "profile/lengths.h"
#include "server/analysis/totals.h"

static void add_lengths(const struct frames *frames, const struct profile *base,
			struct call_figures *by_frame)
{
	size_t count;
	const struct sample_path *traces = frames_get_traces(frames, &count);

	for (const struct sample_path *trace = traces; trace < traces + count; trace++) {
		const struct profile_sample *sample = trace->sample;
		struct frames_cursor cursor = trace->root;
		uint32_t leaf = 0;

		if (!sample_traits_of(profile_get_labels(trace->profile, sample->labels))
			     ->is_length)
			continue;
		for (uint32_t frame; (frame = frames_next(&cursor));)
			leaf = frame;

		struct call_figures *figures = &by_frame[leaf];

		if (trace->profile == base) {
			figures->total.base += sample->weight;
			continue;
		}
		figures->total.value += sample->weight;
		figures->returned += sample->count / LENGTH_COUNT_ONE;
		figures->longest_ns = MAX(figures->longest_ns, sample->longest_ns);
	}
}

/* Returns an item for each frame, from 0, which stands for a function that is in no stack. */
static struct call_figures *add_up(const struct rendering *rendering, const struct frames *frames)
{
	struct call_figures *by_frame = xcalloc(frames_count(frames) + 1, sizeof(*by_frame));
	size_t count;
	auto_free struct total *totals = totals_list(frames, TOTALS_BY_SELF, &count);

	for (size_t i = 0; i < count; i++) {
		by_frame[totals[i].frame].self = totals[i].self;
		if (!rendering->functions)
			by_frame[totals[i].frame].total = totals[i].total;
	}
	if (rendering->functions)
		add_lengths(frames, rendering->base, by_frame);
	by_frame[0] = (struct call_figures){ 0 };
	return by_frame;
}

/* Takes over @name. */
static void add_row(struct call_figures_list *list, struct call_figures figures, uint32_t frame,
		    char *name, const char *untimed)
{
	figures.name = name;
	figures.module = frames_get(list->frames, frame)->module;
	figures.file = frames_get(list->frames, frame)->file;
	figures.untimed = untimed;
	if (untimed) {
		figures.self = (struct weight){ .calls = figures.self.calls,
						.base_calls = figures.self.base_calls };
		figures.total = (struct weight){ 0 };
	}
	array_push(&list->rows, figures);
}

static int longest_first(const void *a, const void *b)
{
	const struct call_figures *one = a, *other = b;
	int order = weight_compare(one->total, other->total)
			    ?: compare_numbers(other->self.calls, one->self.calls);

	return order ?: strcmp(one->name, other->name);
}

struct call_figures_list call_figures_list(const struct rendering *rendering)
{
	struct frames_options options = { rendering->base, .keeps_lengths = true,
					  .calls_type = rendering->type };
	struct call_figures_list list = { .frames = frames_new(rendering->profile, &options) };
	auto_free struct call_figures *by_frame = add_up(rendering, list.frames);
	bool has_times = profile_type_is_time(rendering->type);

	if (rendering->functions) {
		array_foreach(function, &rendering->functions->list) {
			char *name = text_make_printable(function->name);
			uint32_t frame = frames_find(list.frames, name);

			add_row(&list, by_frame[frame], frame, name, function->untimed);
		}
	} else {
		for (uint32_t frame = 1; frame <= frames_count(list.frames); frame++) {
			struct weight self = by_frame[frame].self;

			if (self.calls || self.base_calls)
				add_row(&list, by_frame[frame], frame,
					xstrdup(frames_get(list.frames, frame)->name),
					has_times && weight_size(self) ? NULL
								       : "the profile has none");
		}
	}
	array_sort(&list.rows, longest_first);
	return list;
}

void call_figures_clear(struct call_figures_list *list)
{
	array_foreach(figures, &list->rows)
		free(figures->name);
	array_free(&list->rows);
	frames_free(list->frames);
}
