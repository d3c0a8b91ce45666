#include "server/analysis/totals.h"

static int by_self(const void *a, const void *b, void *frames)
{
	const struct total *one = a, *other = b;
	int order =
		weight_compare(one->self, other->self) ?: weight_compare(one->total, other->total);

	return order ?: frames_compare(frames, one->frame, other->frame);
}

/* Of two with the same total, the one with less of its own is likely the caller. */
static int by_total(const void *a, const void *b, void *frames)
{
	const struct total *one = a, *other = b;
	int order =
		weight_compare(one->total, other->total) ?: weight_compare(other->self, one->self);

	return order ?: frames_compare(frames, one->frame, other->frame);
}

struct total *totals_list(const struct frames *frames, enum totals_order order, size_t *count)
{
	size_t trace_count;
	const struct sample_path *traces = frames_get_traces(frames, &trace_count);
	struct total *totals = xcalloc(frames_count(frames) + 1, sizeof(*totals));
	auto_free const struct sample_path **last_counted =
		xcalloc(frames_count(frames) + 1, sizeof(*last_counted));

	for (size_t i = 0; i < trace_count; i++) {
		const struct sample_path *trace = &traces[i];
		struct frames_cursor cursor = trace->root;
		uint32_t leaf = 0;

		for (uint32_t frame; (frame = frames_next(&cursor)); leaf = frame)
			if (last_counted[frame] != trace) {
				last_counted[frame] = trace;
				weight_add(&totals[frame].total, trace->weight);
			}
		weight_add(&totals[leaf].self, trace->weight);
	}

	*count = 0;
	for (uint32_t frame = 1; frame <= frames_count(frames); frame++)
		if (weight_is_there(totals[frame].total) || weight_is_there(totals[frame].self))
			totals[(*count)++] =
				(struct total){ frame, totals[frame].self, totals[frame].total };
	qsort_r(totals, *count, sizeof(*totals), order == TOTALS_BY_SELF ? by_self : by_total,
		(void *)frames);
	return totals;
}
