#include "server/http/routes/answer_profile.h"
#include "server/http/routes/api.h"
#include "server/http/routes/packed.h"
#include "server/render/call_figures.h"

/* The rest would only keep equal stacks apart. */
#define DRAWN_LABELS                                                                               \
	(LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_WAKER_COMM) | LABEL_BIT(LABEL_STATE) |            \
	 LABEL_BIT(LABEL_REASON))

const struct query_kind api_kind_profile = {
	.groups = QUERY_TIME | QUERY_BASE | QUERY_TYPE | QUERY_FILTERS | QUERY_PATTERNS |
		  QUERY_SIZE | QUERY_PROBES,
	.defaults = "last=15m&max_stacks=200000",
	.dropped_labels = LABEL_ALL_BITS & ~DRAWN_LABELS,
	.shows_call_times = true,
};

static void put_calls(json_object *root, const struct rendering *rendering)
{
	auto_call_figures list = call_figures_list(rendering);
	json_object *rows = api_put(root, "probed", json_object_new_array());

	array_foreach(figures, &list.rows) {
		json_object *row = api_push(rows, json_object_new_object());

		api_put(row, "name", api_string(figures->name));
		api_put(row, "module", api_string(figures->module));
		api_put(row, "untimed", api_string(figures->untimed));
		api_put(row, "calls", json_object_new_int64(figures->self.calls));
		api_put(row, "returned", json_object_new_int64(figures->returned));
		api_put(row, "total_ns", json_object_new_int64(figures->total.value));
		api_put(row, "self_ns", json_object_new_int64(figures->self.value));
		api_put(row, "max_ns", json_object_new_int64(figures->longest_ns));
	}
}

static void put_steps(json_object *noise, const char *key, double step, double base_step)
{
	json_object *steps = api_put(noise, key, json_object_new_array());

	api_push(steps, json_object_new_double(step));
	api_push(steps, json_object_new_double(base_step));
}

static void put_noise(json_object *root, const struct noise *noise)
{
	json_object *object = api_put(root, "noise", json_object_new_object());

	api_put(object, "deviations", json_object_new_double(NOISE_DEVIATIONS));
	put_steps(object, "running", noise->profile.running, noise->base.running);
	put_steps(object, "waiting", noise->profile.waiting, noise->base.waiting);
}

static json_object *describe(const struct query *query, const struct query_result *result)
{
	struct rendering rendering = query_result_rendering(query, result);
	json_object *root = packed_profile(result->profile, result->base);

	api_put(root, "unit", api_string(rendering.type->unit));
	if (noise_is_possible(&rendering.noise))
		put_noise(root, &rendering.noise);
	if (rendering.functions)
		put_calls(root, &rendering);
	return root;
}

void api_answer_profile(struct history *history, const struct history_hold *hold,
			const struct query *query, struct reply *reply)
{
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };

	answer_profile_select(history, hold, query, &result);
	if (query_refine(query, &result, &problem) == 0)
		api_reply(reply, describe(query, &result));
	if (query->max_bytes && reply->body.size > query->max_bytes)
		query_refuse_size(query, &problem);
	if (problem.size)
		reply_refuse(reply, MHD_HTTP_BAD_REQUEST, "%s", problem.data);
}
