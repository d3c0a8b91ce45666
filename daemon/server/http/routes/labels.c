/* The weight of each value of each label. A label's own filters do not count for it, so that the
 * page can offer the values that they leave out, and say how much idle time it hides. Events and
 * calls are counted, since a call may have no time. */
#include "base/map.h"
#include "server/http/routes/api.h"
#include "server/http/routes/json.h"
#include "server/query/captured.h"
#include "server/query/stack_filter.h"

enum {
	MAX_VALUES = 50,
	UNLISTED_LABELS = LABEL_BIT(LABEL_EXE) | LABEL_BIT(LABEL_BUILD_ID) |
			  LABEL_BIT(LABEL_SERVICE_NAME) | LABEL_BIT(LABEL_WAKER_PID),
};

const struct query_kind api_kind_labels = {
	.groups = QUERY_TIME | QUERY_TYPE | QUERY_FILTERS | QUERY_PATTERNS | QUERY_PROBES,
	.defaults = "last=15m",
};

struct label_sums {
	uint32_t value, name; /* the name of a process or thread */
	int64_t weight;
};

/* Returns the LABEL_BIT()s of the labels whose filters turn @labels away. */
static uint32_t failing_labels(const struct selection *selection, const struct profile *profile,
			       const struct label_set *labels)
{
	uint32_t failing = 0;

	for (uint32_t left = selection_filtered_labels(selection); left; left &= left - 1) {
		enum label_key key = (enum label_key)__builtin_ctz(left);
		struct filter own[SELECTION_MAX_FILTERS];
		struct selection one = { .filters.items = own };

		array_foreach(filter, &selection->filters)
			if (filter->key == key)
				own[one.filters.count++] = *filter;
		if (!selection_passes_filters(&one, profile, labels))
			failing |= LABEL_BIT(key);
	}
	return failing;
}

static int heaviest_first(const void *one, const void *other)
{
	const struct label_sums *a = one, *b = other;

	return compare_numbers(b->weight, a->weight) ?: compare_numbers(a->value, b->value);
}

static json_object *describe_value(const struct profile *profile, enum label_key key,
				   const struct label_sums *tally)
{
	json_object *object = json_object_new_object();
	auto_free char *number = xasprintf("%u", tally->value - 1);

	api_put(object, "value",
		api_string(label_table[key].is_number ? number
						      : profile_get_string(profile, tally->value)));
	api_put(object, "ns", json_object_new_int64(tally->weight));
	if (tally->name)
		api_put(object, "note", api_string(profile_get_string(profile, tally->name)));
	return object;
}

/* @weights and @failing have an item for each set of labels. */
static void put_label(json_object *root, const struct profile *profile, enum label_key key,
		      const int64_t *weights, const uint32_t *failing)
{
	struct map by_value = MAP_OF(uint32_t, struct label_sums);
	ARRAY(struct label_sums) tallies = { 0 };
	int64_t total_ns = 0;

	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_LABEL_SETS); id++) {
		const uint32_t *values = profile_get_labels(profile, id)->values;

		if (!weights[id] || failing[id] & ~LABEL_BIT(key))
			continue;
		total_ns += weights[id];
		if (!values[key])
			continue;

		struct label_sums *tally = map_put(&by_value, &values[key], NULL);

		tally->value = values[key];
		tally->weight += weights[id];
		if (key == LABEL_PID || key == LABEL_TID)
			tally->name = values[key == LABEL_PID ? LABEL_COMM : LABEL_THREAD];
	}
	map_foreach(struct label_sums, tally, &by_value)
		array_push(&tallies, *tally);
	array_sort(&tallies, heaviest_first);

	if (tallies.count) {
		json_object *label = api_put(root, label_table[key].name, json_object_new_object());
		json_object *list = api_put(label, "values", json_object_new_array());

		api_put(label, "count", json_object_new_uint64(tallies.count));
		api_put(label, "ns", json_object_new_int64(total_ns));
		for (size_t i = 0; i < tallies.count && i < MAX_VALUES; i++)
			api_push(list, describe_value(profile, key, &tallies.items[i]));
	}
	array_free(&tallies);
	map_clear(&by_value);
}

void api_answer_labels(struct history *history, const struct history_hold *hold,
		       const struct query *query, struct reply *reply)
{
	const struct selection *wanted = &query->selection;
	struct selection unfiltered = {
		.type = wanted->type,
		.dropped_labels = UNLISTED_LABELS & ~selection_filtered_labels(wanted),
		.drops_stacks = !query->focus && !query->ignore,
	};
	scoped(profile) *profile = query->capture ? captured_select_part(query, &unfiltered)
						  : history_select(history, hold, &unfiltered);
	auto_buffer problem = { 0 };
	auto_free bool *passes = stack_filter_apply(query, profile, &problem);

	if (!passes) {
		reply_refuse(reply, MHD_HTTP_BAD_REQUEST, "%s", problem.data);
		return;
	}

	size_t count, set_count = profile_count(profile, PROFILE_LABEL_SETS);
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	auto_free int64_t *weights = xcalloc(set_count + 1, sizeof(*weights));
	auto_free uint32_t *failing = xcalloc(set_count + 1, sizeof(*failing));
	json_object *root = json_object_new_object();

	for (size_t i = 0; i < count; i++)
		if (passes[samples[i].stack])
			weights[samples[i].labels] +=
				wanted->type->is_counted ? samples[i].count : samples[i].weight;
	for (uint32_t id = 1; id <= set_count; id++)
		failing[id] = failing_labels(wanted, profile, profile_get_labels(profile, id));
	for (int key = 0; key < LABEL_COUNT; key++)
		put_label(root, profile, key, weights, failing);
	api_reply(reply, root);
}
