#include "server/query/result.h"

#include <sys/param.h>

#include "base/interrupt.h"
#include "profile/merge.h"
#include "profile/prune.h"
#include "server/query/base.h"
#include "server/query/saved_comments.h"
#include "server/query/stack_filter.h"
#include "server/query/words.h"
#include "server/render/call_figures.h"
#include "server/render/comments.h"
#include "server/render/coverage.h"
#include "server/render/report.h"

enum {
	MAX_UNCALLED_NAMES = 10
};

const struct profile_type *query_result_type(const struct query *query,
					     const struct query_result *result)
{
	return result->type ?: query->selection.type;
}

struct rendering query_result_rendering(const struct query *query,
					const struct query_result *result)
{
	return (struct rendering){ .profile = result->profile,
				   .type = query_result_type(query, result),
				   .functions =
					   result->functions.list.count ? &result->functions : NULL,
				   .is_pruned = result->is_pruned,
				   .base = result->base,
				   .noise = result->noise,
				   .report = query->report,
				   .node_threshold = query->node_threshold,
				   .edge_threshold = query->edge_threshold,
				   .max_rows = query->max_rows,
				   .columns = query->columns,
				   .max_bytes = query->max_bytes };
}

static void replace(struct profile **profile, struct profile *successor)
{
	profile_free(*profile);
	*profile = successor;
}

static size_t count_samples(const struct profile *profile)
{
	size_t count;

	profile_get_samples(profile, &count);
	return count;
}

static int apply_patterns(const struct query *query, struct profile **profile,
			  struct buffer *problem)
{
	if (!*profile || (!query->focus && !query->ignore))
		return 0;

	auto_free bool *passes = stack_filter_apply(query, *profile, problem);
	ARRAY(struct profile_sample) kept = { 0 };
	size_t count;
	const struct profile_sample *samples = profile_get_samples(*profile, &count);

	if (!passes)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (passes[samples[i].stack])
			array_push(&kept, samples[i]);
	replace(profile, profile_with_samples(*profile, kept.items, kept.count, 0));
	array_free(&kept);
	return 0;
}

static void drop_labels(struct profile **profile, uint32_t labels)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(*profile, &count);

	replace(profile, profile_with_samples(*profile, samples, count, labels));
}

static bool has_label(const struct profile *profile, enum label_key key)
{
	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_LABEL_SETS); id++)
		if (profile_get_labels(profile, id)->values[key])
			return true;
	return false;
}

/* A stack counts once for each set of labels, so labels with many values would crowd stacks out. */
static void make_room_for_stacks(const struct query *query, struct profile **profile)
{
	static const enum label_key spare[] = { LABEL_CPU, LABEL_TID, LABEL_WAKER_PID, LABEL_PID,
						LABEL_THREAD };
	uint32_t needed = query->report ? query->report->labels : 0;
	bool shows_labels = !query->format || query->format->render == render_pprof;
	struct words dropped = { 0 };
	auto_buffer names = { 0 };

	for (size_t i = 0; i < COUNT_OF(spare) && !query_get(query, "labels"); i++) {
		if (count_samples(*profile) <= query->max_stacks ||
		    (shows_labels &&
		     profile_count(*profile, PROFILE_LABEL_SETS) <= query->max_stacks / 2))
			break;
		if (needed & LABEL_BIT(spare[i]) || !has_label(*profile, spare[i]))
			continue;
		drop_labels(profile, LABEL_BIT(spare[i]));
		array_push(&dropped.list, label_table[spare[i]].name);
	}
	words_print(&dropped, "", &names);
	if (names.size && shows_labels)
		profile_add_comment(*profile, "To fit max_stacks=%zu, no sample has the label %s.",
				    query->max_stacks, names.data);
}

static void limit_stacks(const struct query *query, struct query_result *result)
{
	if (!result->base)
		make_room_for_stacks(query, &result->profile);
	if (count_samples(result->profile) + (result->base ? count_samples(result->base) : 0) <=
	    query->max_stacks)
		return;

	struct pruning pruning = profile_prune(
		&result->profile, result->base ? &result->base : NULL, query->max_stacks);

	result->is_pruned = true;
	if (profile_type_is_calls(query->selection.type))
		profile_add_comment(
			result->profile,
			"Where max_stacks cuts a stack short, its calls count for a caller.");
	if (pruning.moved_ns)
		profile_add_comment(
			result->profile,
			"To fit max_stacks=%zu, %.2f%% of the weight was folded into its callers%s. "
			"The total is unchanged.",
			query->max_stacks,
			MAX(100 * (double)pruning.moved_ns / (double)pruning.total_ns, 0.01),
			pruning.has_mixed_labels ? ", and some into " PRUNE_OTHER " without labels"
						 : "");
}

/* Only report=functions has rows for them. */
static void comment_on_uncalled(const struct query *query, struct query_result *result)
{
	struct rendering rendering = query_result_rendering(query, result);
	auto_call_figures list = call_figures_list(&rendering);
	struct words words = { 0 };
	auto_buffer names = { 0 };
	size_t count = 0;

	array_foreach(figures, &list.rows)
		if (!figures->self.calls && ++count <= MAX_UNCALLED_NAMES)
			array_push(&words.list, figures->name);

	auto_free char *others = xasprintf("%zu more", count - words.list.count);

	if (count > words.list.count)
		array_push(&words.list, others);
	words_print(&words, "", &names);
	if (count)
		profile_add_comment(result->profile, "There is no call of %s.", names.data);
}

static void add_comments(const struct query *query, struct query_result *result,
			 bool is_emptied_by_patterns)
{
	struct selection selection = query->selection;
	struct filter patterns = { .key = LABEL_STATE };

	selection.type = query_result_type(query, result);
	/* To the reader, focus and ignore are filters too. */
	if (is_emptied_by_patterns && !selection.filters.count) {
		selection.filters.items = &patterns;
		selection.filters.count = 1;
	}
	if (!result->is_saved)
		comments_add(result->profile, &selection, !result->is_recorded);
	else if (!count_samples(result->profile))
		profile_add_comment(result->profile, selection.filters.count
							     ? "The filters match nothing."
							     : "There are no samples.");
	if (result->functions.list.count && !(query->selection.parts & SELECT_LENGTHS))
		comment_on_uncalled(query, result);
	if (is_emptied_by_patterns)
		profile_add_comment(result->profile, STACK_FILTER_LEAVES_NOTHING);
	if (result->command_runs && !result->base && query->format &&
	    query->format->render == render_pprof)
		saved_comments_add_runs(result->profile, result->command_runs);
}

static void measure_noise(const struct query *query, struct query_result *result, double scale)
{
	const struct profile_type *type = query_result_type(query, result);

	result->noise = (struct noise){ .profile = noise_steps_of(result->profile, type, 1),
					.base = noise_steps_of(result->base, type, scale) };
}

int query_refine(const struct query *query, struct query_result *result, struct buffer *problem)
{
	bool had_samples = count_samples(result->profile);
	double scale = 1;

	if (apply_patterns(query, &result->profile, problem) < 0 ||
	    apply_patterns(query, &result->base, problem) < 0)
		return -EINVAL;

	add_comments(query, result, had_samples && !count_samples(result->profile));
	if (result->base && base_scale(query, result, &scale, problem) < 0)
		return -EINVAL;
	if (query->max_stacks && !interrupt_is_requested())
		limit_stacks(query, result);
	if (result->base)
		measure_noise(query, result, scale);
	return interrupt_is_requested() ? refuse(problem, "The query was interrupted.") : 0;
}

int query_refuse_size(const struct query *query, struct buffer *problem)
{
	return refuse(problem,
		      "The reply would pass %.3g MB, its share of --max-memory; ask for less "
		      "with max_stacks, or with filters such as comm and focus.",
		      (double)query->max_bytes / (1 << 20));
}

int query_render(const struct query *query, struct query_result *result, struct buffer *out,
		 struct buffer *problem)
{
	int r = query_refine(query, result, problem);

	if (r < 0)
		return r;

	struct rendering rendering = query_result_rendering(query, result);

	r = query->format->render(&rendering, out);
	if (rendering_overflows(&rendering, out))
		return query_refuse_size(query, problem);
	if (r < 0)
		buffer_printf(problem, "Cannot write %s: %s.", query->format->name, strerror(-r));
	return r;
}

void query_result_clear(struct query_result *result)
{
	profile_free(result->profile);
	profile_free(result->base);
	probed_functions_clear(&result->functions);
	*result = (struct query_result){ 0 };
}
