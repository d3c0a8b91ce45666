#include "server/analysis/calls.h"

#include "base/map.h"

struct pair {
	uint32_t caller, callee;
};

enum {
	CACHE_BITS = 18
};

/* The latest call with a certain hash, which spares most look-ups. */
struct latest {
	struct pair pair;
	uint32_t index;
};

struct call_sum {
	struct map indexes; /* by pair */
	struct latest *cache;
	ARRAY(struct call) calls;
	ARRAY(const struct sample_path *) last_counted; /* for each call */
};

static void count_call(struct call_sum *tally, const struct sample_path *trace, struct pair pair,
		       bool is_indirect, bool is_last)
{
	uint32_t hash = (pair.caller * 0x9e3779b1U + pair.callee) * 0x85ebca6bU;
	struct latest *latest = &tally->cache[hash >> (32 - CACHE_BITS)];

	if (latest->pair.caller != pair.caller || latest->pair.callee != pair.callee) {
		bool is_new;
		uint32_t *index = map_put(&tally->indexes, &pair, &is_new);

		if (is_new) {
			*index = (uint32_t)tally->calls.count;
			array_push(&tally->calls,
				   (struct call){ pair.caller, pair.callee, .is_indirect = true });
			array_push(&tally->last_counted, NULL);
		}
		*latest = (struct latest){ pair, *index };
	}

	struct call *call = &tally->calls.items[latest->index];

	call->is_indirect &= is_indirect;
	if (is_last)
		weight_add(&call->direct, trace->weight);
	if (tally->last_counted.items[latest->index] != trace) {
		tally->last_counted.items[latest->index] = trace;
		weight_add(&call->weight, trace->weight);
	}
}

static void count_trace(struct call_sum *tally, const struct sample_path *trace,
			const bool *is_chosen, enum calls_choice choice)
{
	struct frames_cursor cursor = trace->root;
	uint32_t caller = 0;

	for (uint32_t frame, previous = 0; (frame = frames_next(&cursor)); previous = frame) {
		if (choice == CALLS_AMONG && !is_chosen[frame])
			continue;
		if (caller && (is_chosen[caller] || is_chosen[frame]))
			count_call(tally, trace, (struct pair){ caller, frame }, caller != previous,
				   frames_is_at_end(&cursor));
		caller = frame;
	}
}

static int heaviest_first(const void *a, const void *b, void *frames)
{
	const struct call *one = a, *other = b;
	int order = weight_compare(one->weight, other->weight)
			    ?: frames_compare(frames, one->caller, other->caller);

	return order ?: frames_compare(frames, one->callee, other->callee);
}

struct call *calls_list(const struct frames *frames, const bool *is_chosen,
			enum calls_choice choice, size_t *count)
{
	auto_free struct latest *cache = xcalloc(1 << CACHE_BITS, sizeof(*cache));
	struct call_sum tally = { .indexes = MAP_OF(struct pair, uint32_t), .cache = cache };
	const struct sample_path *traces = frames_get_traces(frames, count);

	array_extend(&tally.calls, 0);
	array_extend(&tally.last_counted, 0);
	for (size_t i = 0; i < *count; i++)
		if (weight_is_there(traces[i].weight))
			count_trace(&tally, &traces[i], is_chosen, choice);
	map_clear(&tally.indexes);
	array_free(&tally.last_counted);

	*count = tally.calls.count;
	qsort_r(tally.calls.items, *count, sizeof(struct call), heaviest_first, (void *)frames);
	return tally.calls.items;
}
