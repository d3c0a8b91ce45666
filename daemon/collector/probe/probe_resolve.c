#include "collector/probe/probe_resolve.h"

#include "collector/resolve/resolution.h"
#include "profile/lengths.h"

/* The probed function under its matched name, which may be one of several, and without what is
 * inlined at its first instruction. @walked is its location in the stack, or 0. */
static uint32_t intern_callee(struct profile *profile, const struct targets *targets,
			      const struct target_site *site, uint32_t walked)
{
	struct profile_location location = { .kind = FRAME_NATIVE };
	struct profile_function function = { 0 };
	struct profile_line line = { 0 };
	size_t count;

	if (walked) {
		const struct profile_line *lines = profile_get_lines(profile, walked, &count);

		line = lines[count - 1];
		function = *profile_get_function(profile, line.function);
		location = *profile_get_location(profile, walked);
		location.unnamed = FRAME_NAMED;
	} else {
		location.module = profile_intern_module(
			profile, &(struct profile_module){
					 .path = profile_intern_string(
						 profile, targets->files.items[site->file].path) });
	}

	uint32_t name = profile_intern_string(profile, site->name);

	if (function.name != name)
		function.name = function.system_name = name;
	line.function = profile_intern_function(profile, &function);
	return profile_intern_location(profile, &location, &line, 1);
}

static bool has_several_names(const struct targets *targets)
{
	bool has_several = false;

	array_foreach(site, &targets->sites)
		has_several |= strcmp(site->name, targets->sites.items[0].name) != 0;
	return has_several;
}

/* Even a stack that is lost or truncated ends in the function that was called, or in the event if
 * there are several. */
static uint32_t add_leaf(struct profile *profile, const struct targets *targets,
			 const struct target_site *site, uint32_t stack)
{
	size_t count;
	const uint32_t *frames = profile_get_stack(profile, stack, &count);
	auto_free uint32_t *locations = xcalloc(count + 1, sizeof(*locations));
	const struct profile_location *leaf = profile_get_location(profile, frames[0]);
	bool replaces = site->kind == SITE_FUNCTION && leaf->kind == FRAME_NATIVE && leaf->module;

	memcpy(locations + 1, frames, count * sizeof(*frames));
	locations[replaces] =
		site->kind == SITE_FUNCTION
			? intern_callee(profile, targets, site, replaces ? locations[1] : 0)
			: profile_intern_gap(profile, site->name);
	return profile_intern_stack(profile, locations + replaces, count + !replaces);
}

/* Each step has room of its own. */
static void shed_detail(struct probe_feed *feed, struct thread_sample *sample)
{
	struct profile_range *range = profile_range(feed->profile);
	size_t percent = profile_size_bytes(feed->profile) * 100 / feed->limit_bytes;

	if (percent >= 60)
		range->shed_labels |= thread_sample_shed(sample, SHED_TID);
	if (percent >= 80)
		thread_sample_shed(sample, SHED_STACKS);
	if (percent >= 100)
		thread_sample_shed(sample, SHED_LABELS);
	if (!sample->key.process.pid)
		range->unlabelled_kinds |= 1 << SAMPLE_TIME | 1 << SAMPLE_LENGTH;
}

static void add_samples(struct profile *profile, const struct targets *targets, uint32_t stack,
			struct label_set *labels, const struct probe_tally *tally)
{
	labels->values[LABEL_STATE] = profile_intern_string(profile, LABEL_STATE_RUNNING);
	labels->values[LABEL_IDLE] = profile_intern_string(profile, LABEL_FALSE);
	profile_add(profile, stack, labels, (int64_t)tally->count,
		    (int64_t)(targets_are_timed(targets) ? tally->self_ns : tally->count));
	if (!tally->returns)
		return;
	labels->kind = SAMPLE_LENGTH;
	profile_add_sample(profile, &(struct profile_sample){
					    .stack = stack,
					    .labels = profile_intern_labels(profile, labels),
					    .count = (int64_t)tally->returns * LENGTH_COUNT_ONE,
					    .weight = (int64_t)tally->total_ns,
					    .longest_ns = (int64_t)tally->longest_ns });
}

void probe_resolve(struct resolver *resolver, const struct window *window, struct probe_feed *feed)
{
	const struct targets *targets = feed->targets;
	bool names_sites = targets->functions.list.count || has_several_names(targets);
	struct resolution work;

	resolution_init(&work, resolver, feed->profile);
	array_foreach(entry, &window->tallies) {
		const struct window_tally *tally = *entry;
		struct thread_sample sample = tally->sample;

		if (tally->capture != feed->programs->control->id)
			continue;
		shed_detail(feed, &sample);

		struct label_set labels = resolution_labels(&work, &sample);
		uint32_t stack = resolution_event_stack(&work, &sample);

		if (names_sites)
			stack = add_leaf(work.profile, targets, &targets->sites.items[tally->site],
					 stack);
		add_samples(work.profile, targets, stack, &labels, &tally->tally);
	}
	resolution_finish(&work);
}
