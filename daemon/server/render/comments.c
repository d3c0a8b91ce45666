#include "server/render/comments.h"

#include <sys/param.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "profile/fixed_labels.h"
#include "profile/lost.h"
#include "server/render/advice.h"
#include "server/render/coverage.h"

enum {
	MAX_LISTED_FILES = 10,
	MAX_COMM_BYTES = 15,
};

/* The weight of the samples whose stack has a certain kind of hole, each counted once. */
struct hole {
	int64_t weight;
	const struct profile_sample *last_counted;
	uint32_t module;
	enum frame_naming why;
};

struct holes {
	const char *is, *has; /* as in "weight is" */
	bool weighs_counts;
	int64_t total;
	struct hole truncated, lost[LOSS_COUNT + 1];
	struct hole hidden_kernel;
	ARRAY(struct hole) unnamed; /* two for each module, until they are sorted */
};

/* Then nobody knows what the threads did. */
static bool has_no_history(const struct profile_range *range)
{
	return !range->duration_ns && range->past.asked_to_unix_ns;
}

static void comment_on_range(struct profile *profile, const struct profile_type *type)
{
	const struct profile_range *range = profile_get_range(profile);

	coverage_comment_on_time(profile);
	if (!(type->states & LABEL_IS_WAITING) || has_no_history(range))
		return;
	if (range->sampled_below_ns)
		profile_add_comment(
			profile, "Waits shorter than %.6g ms were sampled; longer ones are exact.",
			(double)range->sampled_below_ns / NS_PER_MS);
	else
		profile_add_comment(profile, "No waits were sampled: every one is exact.");
	if (range->sampled_below_ns > NS_PER_S)
		profile_add_comment(
			profile,
			"So many threads woke that waits over 1 s were sampled too, first in processes "
			"with hundreds of threads. Samples that stand for seconds have no tid, so a "
			"thread's own total can be short. A higher --offcpu-budget keeps more.");
}

static void comment_on_emptiness(struct profile *profile, const struct selection *selection)
{
	if (has_no_history(profile_get_range(profile)))
		return;
	if (!selection->filters.count && selection->type->is_probed) {
		profile_add_comment(profile, "No thread in scope hit a probe in this range.");
		return;
	}
	if (!selection->filters.count) {
		profile_add_comment(profile,
				    "The threads in scope have no %s samples in this range.",
				    selection->type->name);
		return;
	}
	if (selection->type->is_probed)
		profile_add_comment(profile, "The filters match none of the %s.",
				    selection->type->count_name ?: selection->type->weight_name);
	else
		profile_add_comment(profile,
				    "The filters match nothing: no %s samples in this range.",
				    selection->type->name);
	array_foreach(filter, &selection->filters)
		if ((filter->key == LABEL_COMM || filter->key == LABEL_THREAD) &&
		    !filter->excludes && strlen(filter->text) > MAX_COMM_BYTES) {
			profile_add_comment(profile,
					    "The kernel cuts names at %d bytes: try %s=%.*s.",
					    MAX_COMM_BYTES, label_table[filter->key].name,
					    MAX_COMM_BYTES, filter->text);
			return;
		}
}

static struct hole *find_hole(const struct profile *profile, struct holes *holes, uint32_t id)
{
	const struct profile_location *location = profile_get_location(profile, id);

	if (profile_location_is_hidden_kernel(location))
		return &holes->hidden_kernel;
	if (location->module)
		return location->unnamed && location->kind <= FRAME_KERNEL
			       ? &holes->unnamed.items[2 * location->module +
						       (location->unnamed == FRAME_NOT_READ)]
			       : NULL;

	size_t count;
	const struct profile_function *function =
		profile_get_function(profile, profile_get_lines(profile, id, &count)->function);
	const char *name = profile_get_string(profile, function->name);

	if (strcmp(name, PROFILE_TRUNCATED) == 0)
		return &holes->truncated;
	return strcmp(name, PROFILE_LOST) == 0 ? &holes->lost[lost_get_cause(profile, function)]
					       : NULL;
}

static void weigh_holes(const struct profile *profile, struct holes *holes)
{
	size_t count, depth;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	for (uint32_t module = 0; module <= profile_count(profile, PROFILE_MODULES); module++) {
		array_push(&holes->unnamed,
			   (struct hole){ .module = module, .why = FRAME_NO_SYMBOL });
		array_push(&holes->unnamed,
			   (struct hole){ .module = module, .why = FRAME_NOT_READ });
	}

	uint32_t location_count = profile_count(profile, PROFILE_LOCATIONS);
	auto_free struct hole **by_location = xcalloc(location_count + 1, sizeof(struct hole *));

	for (uint32_t id = 1; id <= location_count; id++)
		by_location[id] = find_hole(profile, holes, id);
	for (size_t i = 0; i < count; i++) {
		const uint32_t *stack = profile_get_stack(profile, samples[i].stack, &depth);
		int64_t weight = holes->weighs_counts ? samples[i].count : samples[i].weight;

		if (sample_traits_of(profile_get_labels(profile, samples[i].labels))->is_length)
			continue;
		holes->total += weight;
		while (depth--) {
			struct hole *hole = by_location[stack[depth]];

			if (hole && hole->last_counted != &samples[i]) {
				hole->last_counted = &samples[i];
				hole->weight += weight;
			}
		}
	}
}

/* Never rounds a hole down to nothing. */
static double percent(const struct holes *holes, const struct hole *hole)
{
	return MAX(100.0 * (double)hole->weight / (double)holes->total, 0.01);
}

static int heaviest_first(const void *a, const void *b)
{
	return compare_numbers(((const struct hole *)b)->weight, ((const struct hole *)a)->weight);
}

static void comment_on_symbols(struct profile *profile, struct holes *holes, bool has_daemon)
{
	bool has_reason[FRAME_NOT_READ + 1] = { false };
	size_t count = 0;

	if (holes->hidden_kernel.weight)
		profile_add_comment(
			profile,
			"%.2f%% of the %s %s in place of kernel frames: the kernel hid their "
			"names, as it does with kernel.kptr_restrict=2 or without "
			"CAP_SYSLOG.",
			percent(holes, &holes->hidden_kernel), holes->has, PROFILE_KERNEL);
	array_sort(&holes->unnamed, heaviest_first);
	array_foreach(hole, &holes->unnamed) {
		has_reason[hole->why] |= hole->weight != 0;
		if (!hole->weight || ++count > MAX_LISTED_FILES)
			continue;

		const struct profile_module *module = profile_get_module(profile, hole->module);
		auto_buffer file = { 0 };

		buffer_printf(&file, "%s", profile_get_string(profile, module->path));
		if (module->build_id)
			buffer_printf(&file, " (build ID %s)",
				      profile_get_string(profile, module->build_id));
		profile_add_comment(profile, "%.2f%% of the %s frames %s in %s.",
				    percent(holes, hole), holes->has,
				    hole->why == FRAME_NOT_READ ? "whose names could not be read"
								: "without symbols",
				    file.data);
	}
	if (count > MAX_LISTED_FILES)
		profile_add_comment(profile,
				    "Other files that lack symbols, with less weight: %zu.",
				    count - MAX_LISTED_FILES);
	if (has_reason[FRAME_NOT_READ])
		profile_add_comment(profile,
				    "Names cannot be read from a file that is gone, overwritten, "
				    "damaged or slow to answer, nor those of BPF programs without "
				    "CAP_SYS_ADMIN.");
	if (has_reason[FRAME_NO_SYMBOL])
		profile_add_comment(profile,
				    "To get symbols, install the file's debug package (-dbgsym or "
				    "-debuginfo), %sor do not strip the file.",
				    has_daemon ? "start dwell with DEBUGINFOD_URLS set, " : "");
}

static void comment_on_holes(struct profile *profile, const struct profile_type *type,
			     bool has_daemon)
{
	const char *counted = type->count_name ?: type->weight_name;
	auto_free char *are = xasprintf("%s are", counted), *have = xasprintf("%s have", counted);
	/* A call without times has no weight. */
	struct holes holes = { type->is_counted ? are : "weight is",
			       type->is_counted ? have : "weight has",
			       .weighs_counts = type->is_counted };

	weigh_holes(profile, &holes);
	if (holes.truncated.weight)
		profile_add_comment(
			profile, "%.2f%% of the %s under %s: those walks ended early%s.",
			percent(&holes, &holes.truncated), holes.is, PROFILE_TRUNCATED,
			has_daemon ? ", and dwell_walks_total in /metrics says why" : "");
	for (int cause = 0; cause <= LOSS_COUNT; cause++)
		if (holes.lost[cause].weight)
			profile_add_comment(profile, "%.2f%% of the %s under %s: %s.",
					    percent(&holes, &holes.lost[cause]), holes.is,
					    PROFILE_LOST, lost_explain(cause));
	comment_on_symbols(profile, &holes, has_daemon);
	array_free(&holes.unnamed);
}

static void comment_on_fixed_labels(struct profile *profile)
{
	auto_buffer list = { 0 };

	for (const struct fixed_label *label = fixed_labels_get(); label->name; label++)
		buffer_printf(&list, "%s%s=%s", list.size ? ", " : "", label->name, label->value);
	if (list.size)
		profile_add_comment(profile, "Labelled %s.", list.data);
}

void comments_add(struct profile *profile, const struct selection *selection, bool has_daemon)
{
	size_t count;

	comment_on_range(profile, selection->type);
	comment_on_fixed_labels(profile);
	profile_get_samples(profile, &count);
	if (!count)
		comment_on_emptiness(profile, selection);
	coverage_comment_on_detail(profile, selection);
	comment_on_holes(profile, selection->type, has_daemon);
	advice_add_comments(profile);
}
