#include "server/query/saved.h"

#include <glib.h>

#include "base/problem.h"
#include "base/text.h"
#include "profile/merge.h"
#include "server/analysis/weight.h"
#include "server/render/report.h"

static bool measure_alike(const struct profile_type *a, const struct profile_type *b)
{
	return strcmp(a->weight_name, b->weight_name) == 0 && strcmp(a->unit, b->unit) == 0;
}

static bool count_alike(const struct profile_type *a, const struct profile_type *b)
{
	return g_strcmp0(a->count_name, b->count_name) == 0;
}

static void free_type(struct profile_type *type)
{
	if (!type)
		return;
	free((char *)type->name);
	free((char *)type->count_name);
	free((char *)type->unit);
	free(type);
}

/* A file tells its kind only by the labels that no other has. */
static bool stands_for(const struct profile_type *row, const struct profile_type *type)
{
	return measure_alike(row, type) &&
	       sample_traits[row->kind].own_labels == sample_traits[type->kind].own_labels;
}

/* Returns the row without a name if none fits. */
static const struct profile_type *find_row(const struct profile_type *type)
{
	const struct profile_type *row = profile_types;

	for (; row->name && !stands_for(row, type); row++)
		if (row->untimed && stands_for(row->untimed, type))
			return row->untimed;
	return row;
}

void saved_profile_set_type(struct saved_profile *saved, const struct profile_type *type)
{
	/* @type may point into it. */
	struct profile_type *old = take_ptr(saved->foreign_type);
	const struct profile_type *row = find_row(type);

	saved->type = row;
	if (!row->name || !count_alike(row, type)) {
		struct profile_type *copy = xmemdup(type, sizeof(*type));

		copy->name = copy->weight_name = text_make_printable(type->weight_name);
		copy->count_name = type->count_name ? text_make_printable(type->count_name) : NULL;
		copy->unit = text_make_printable(type->unit);
		copy->is_probed = copy->is_counted = copy->is_calls = false;
		copy->states = row->name ? row->states : type->states;
		saved->type = saved->foreign_type = copy;
	}
	free_type(old);
}

static uint64_t magnitude(const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += llabs(samples[i].weight) + llabs(samples[i].count);
	return sum;
}

/* Only its samples tell a profile of wakers from one of waits, so an empty one goes with both. */
static int check_types(const struct saved_profile *a, const struct saved_profile *b,
		       struct buffer *problem)
{
	if (measure_alike(a->type, b->type) &&
	    (a->type->kind == b->type->kind || !magnitude(a->profile) || !magnitude(b->profile)))
		return 0;
	return refuse(
		problem,
		"One profile measures %.64s in %.64s and another %.64s in %.64s; give files of "
		"one type.",
		a->type->name, a->type->unit, b->type->name, b->type->unit);
}

int saved_profile_add(struct saved_profile *sum, const struct saved_profile *from, const char *name,
		      struct buffer *problem)
{
	auto_free char *prefix = name ? xasprintf("%s: ", name) : xstrdup("");
	size_t comments;

	if (sum->profile && check_types(sum, from, problem) < 0)
		return -EINVAL;

	bool tells_its_kind = sample_traits[from->type->kind].own_labels;
	struct profile_type type = !sum->profile || tells_its_kind ? *from->type : *sum->type;

	/* The counts of only some of the files would mislead. */
	if (sum->profile && !count_alike(sum->type, from->type))
		type.count_name = NULL;
	saved_profile_set_type(sum, &type);
	sum->profile = sum->profile ?: profile_new();
	if (magnitude(sum->profile) + magnitude(from->profile) > SAVED_MAX_MAGNITUDE ||
	    profile_get_range(sum->profile)->duration_ns +
			    profile_get_range(from->profile)->duration_ns >
		    SAVED_MAX_MAGNITUDE)
		return refuse(problem, "The profiles are too large to add up; give fewer.");
	profile_merge(sum->profile, from->profile, &(struct selection){ 0 });
	sum->command_runs += from->command_runs;
	sum->has_other_time |= !from->command_runs;
	profile_get_comments(sum->profile, &comments);
	if (comments >= SAVED_MAX_COMMENTS)
		return 0;
	profile_copy_comments(sum->profile, from->profile, prefix);
	profile_get_comments(sum->profile, &comments);
	if (comments >= SAVED_MAX_COMMENTS)
		profile_add_comment(sum->profile,
				    "The comments of any further files are left out.");
	return 0;
}

static void drop_counts(struct query *query)
{
	query->own_type =
		query->own_type ?: xmemdup(query->selection.type, sizeof(*query->own_type));
	query->own_type->count_name = NULL;
	query->selection.type = query->own_type;
}

static int choose_type(const struct saved_profile *saved, struct query *query,
		       struct buffer *problem)
{
	const struct profile_type *wanted = query->selection.type, *held = saved->type;

	if (!wanted || strcmp(wanted->name, held->name) == 0) {
		query->selection.type = held;
		return 0;
	}
	if (saved->foreign_type || wanted->is_probed || held->is_probed ||
	    wanted->kind != held->kind || wanted->states & ~held->states)
		return refuse(problem, "A profile of %.64s has no type=%s; drop that parameter.",
			      held->name, wanted->name);
	/* The whole had no counts, so the part has none. */
	drop_counts(query);
	return 0;
}

static struct profile *select_from(const struct saved_profile *saved, struct selection selection)
{
	struct profile *selected = profile_new();

	/* A sample may lack the state label, by which a type selects. */
	if (selection.type->states == saved->type->states)
		selection.type = NULL;
	else if (!weight_knows_states(saved->profile))
		profile_add_comment(selected,
				    "Samples without the label state are left out of type=%s.",
				    selection.type->name);
	profile_merge(selected, saved->profile, &selection);
	return selected;
}

static uint32_t count_runs(const struct saved_profile *saved)
{
	return saved->has_other_time ? 0 : saved->command_runs;
}

/* A run that does twice the work takes twice as long, so its duration must not divide it. */
static enum scaling choose_scaling(const struct saved_profile *saved,
				   const struct saved_profile *base)
{
	if (count_runs(saved) && count_runs(base))
		return SCALING_BY_RUNS;
	return saved->command_runs || base->command_runs ? SCALING_NONE : SCALING_BY_DURATION;
}

int saved_profile_select(const struct saved_profile *saved, const struct saved_profile *base,
			 struct query *query, struct query_result *result, struct buffer *problem)
{
	query->has_base |= base != NULL;
	if ((base && check_types(saved, base, problem) < 0) ||
	    choose_type(saved, query, problem) < 0)
		return -EINVAL;
	if (base && !count_alike(saved->type, base->type))
		drop_counts(query);
	if (query_finish(query, problem) < 0)
		return -EINVAL;
	if (query->report && query->report->needs_lengths)
		return refuse(
			problem,
			"A pprof file does not have the lengths of waits that report=%s needs; "
			"ask dwell record or a daemon for that report.",
			query->report->name);
	*result = (struct query_result){ select_from(saved, query->selection), .is_saved = true,
					 .command_runs = count_runs(saved),
					 .base_command_runs = count_runs(base ?: saved),
					 .scaling = choose_scaling(saved, base ?: saved) };
	profile_copy_comments(result->profile, saved->profile, "");
	if (query->has_base)
		result->base = select_from(base ?: saved, query->base_selection);
	if (base)
		profile_copy_comments(result->base, base->profile, "");
	return 0;
}

void saved_profile_clear(struct saved_profile *saved)
{
	profile_free(saved->profile);
	free_type(saved->foreign_type);
	*saved = (struct saved_profile){ 0 };
}
