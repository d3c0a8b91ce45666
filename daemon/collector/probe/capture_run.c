#include "collector/probe/capture_run.h"

#include <errno.h>
#include <inttypes.h>

#include "collector/probe/probe_placement.h"
#include "profile/lengths.h"

#define CHECK_INTERVAL_NS (50 * NS_PER_MS)

enum {
	/* Of --max-memory, for one capture's profile. */
	PROFILE_SHARE_DIVISOR = 64,
	LISTED_FUNCTIONS = 5,
};

/* A capture may spend one second's budget at once, and gets it back in a second. */
struct meter {
	uint64_t checked_ns, cost_ns;
	double debt_ns;
};

static bool is_over_budget(struct meter *meter, const struct probe_programs *programs,
			   double budget)
{
	struct probe_slot sum = probe_programs_sum_cpus(programs);
	uint64_t now_ns = clock_now_ns(), cost_ns = sum.spent_ns + sum.traps * PROBE_TRAP_NS;
	double debt_ns = meter->debt_ns + (double)(cost_ns - meter->cost_ns) -
			 budget * (double)(now_ns - meter->checked_ns);

	*meter = (struct meter){ now_ns, cost_ns, MAX(debt_ns, 0) };
	return debt_ns > budget * NS_PER_S;
}

/* Returns whether anybody wants the profile. */
static bool probe(struct capture_run *run, struct placement *placement, struct profile_range *range)
{
	struct probe_control *control = placement->programs->control;
	enum capture_verdict verdict;

	/* The range lies within the time that counts, even if this thread is preempted. */
	control->is_on = true;

	uint64_t start_ns = clock_now_ns(), end_ns = start_ns + run->options.duration_ns;
	struct meter meter = { .checked_ns = start_ns };

	for (;;) {
		verdict = run->pause(run, CAPTURE_PROBING,
				     MIN(end_ns, clock_now_ns() + CHECK_INTERVAL_NS));
		if (verdict != CAPTURE_GO_ON || clock_now_ns() >= end_ns)
			break;
		placement_update(placement);
		run->is_over_budget =
			is_over_budget(&meter, placement->programs, run->means->budget);
		if (run->is_over_budget)
			break;
	}
	range->duration_ns = clock_now_ns() - start_ns;
	control->is_on = false;
	range->start_unix_ns = clock_to_unix_ns(start_ns);
	return verdict != CAPTURE_ABANDON;
}

static void comment_on_untimed(struct profile *profile, const struct probed_functions *functions)
{
	ARRAY(const char *) reasons = { 0 };

	array_foreach(first, &functions->list) {
		auto_buffer names = { 0 };
		bool is_told = !first->untimed;
		size_t count = 0;

		array_foreach(reason, &reasons)
			is_told = is_told || strcmp(*reason, first->untimed) == 0;
		if (is_told)
			continue;
		array_push(&reasons, first->untimed);
		array_foreach(function, &functions->list)
			if (function->untimed && strcmp(function->untimed, first->untimed) == 0 &&
			    count++ < LISTED_FUNCTIONS)
				buffer_printf(&names, "%s%.100s", names.size ? ", " : "",
					      function->name);
		if (count > LISTED_FUNCTIONS)
			buffer_printf(&names, " and %zu more", count - LISTED_FUNCTIONS);
		profile_add_comment(profile, "No times for %s, since %s%s.", names.data,
				    count > 1 ? "in each case " : "", first->untimed);
	}
	array_free(&reasons);
}

static const char *leaf_name(const struct profile *profile, uint32_t stack)
{
	size_t count;
	uint32_t leaf = profile_get_stack(profile, stack, &count)[0];

	return profile_get_string(
		profile,
		profile_get_function(profile, profile_get_lines(profile, leaf, &count)->function)
			->name);
}

/* Every stack of a profile of calls ends in its function. */
static void comment_on_calls(struct capture_run *run)
{
	struct profile *profile = run->profile;
	const struct probed_functions *functions = &run->targets.functions;
	int64_t calls[PROBE_MAX_FUNCTIONS] = { 0 }, unfinished = 0;
	size_t count, busiest = 0;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	for (const struct profile_sample *sample = samples; sample < samples + count; sample++) {
		size_t index = probed_functions_find(functions, leaf_name(profile, sample->stack));

		if (sample_traits_of(profile_get_labels(profile, sample->labels))->is_length) {
			unfinished -= sample->count / LENGTH_COUNT_ONE;
			continue;
		}
		calls[index] += sample->count;
		unfinished += functions->list.items[index].untimed ? 0 : sample->count;
		busiest = calls[index] > calls[busiest] ? index : busiest;
	}
	if (run->is_over_budget && functions->list.count > 1)
		profile_add_comment(profile, "The busiest function was %.100s; leave it out.",
				    functions->list.items[busiest].name);
	if (unfinished > 0)
		profile_add_comment(
			profile,
			"%" PRId64
			" of the calls %s no time, for outlasting the capture, being left by a "
			"jump, or lying within %d others.",
			unfinished, unfinished == 1 ? "has" : "have", MAX_URETPROBES);
	comment_on_untimed(profile, functions);
	array_foreach(sentence, &run->targets.omissions)
		profile_add_comment(profile, "%s", *sentence);
}

static void add_comments(struct capture_run *run, const struct placement *placement)
{
	struct profile *profile = run->profile;
	uint64_t misses = probe_programs_count_misses(placement->programs);

	if (run->is_over_budget)
		profile_add_comment(
			profile,
			"The probes were detached after %.3f s, since they cost more "
			"than %.4g%% of a CPU. The counts hold up to then. Probe less, or "
			"raise --probe-budget.",
			(double)profile_get_range(profile)->duration_ns / NS_PER_S,
			100 * run->means->budget);
	if (placement->is_by_process)
		profile_add_comment(profile,
				    "To spare processes out of scope, each in scope was probed by "
				    "itself. One that started meanwhile lacks its first moments.");
	if (placement->is_by_process && placement->has_left_out)
		profile_add_comment(
			profile,
			"Some processes in scope were not probed: the kernel refused, "
			"their mappings could not be read, their main threads had exited, or there "
			"were more than %d attachments.",
			PLACEMENT_MAX_LINKS);
	if (misses)
		profile_add_comment(profile,
				    "The kernel withheld %" PRIu64
				    " events of any process, which came "
				    "while a tracing program was running.",
				    misses);
	if (run->targets.functions.list.count)
		comment_on_calls(run);
}

int capture_run(struct capture_run *run)
{
	const struct capture_means *means = run->means;
	scoped(probe_programs) *programs = NULL;
	int r = targets_find(means->objects, run->options.request, &run->targets, &run->problem);

	if (r < 0 || run->pause(run, CAPTURE_STARTING, 0) == CAPTURE_ABANDON)
		return r ?: -ECANCELED;
	r = probe_programs_new(means->programs, &run->targets, run->id, &programs);
	if (r < 0) {
		buffer_printf(
			&run->problem,
			"Cannot load the probes: %s; DWELL_BPF_LOG=1 shows the kernel's reasons.",
			strerror(-r));
		return r == -EINVAL ? -EIO : r;
	}

	struct placement placement = { .programs = programs,
				       .targets = &run->targets,
				       .reader = means->reader,
				       .is_all_in_scope = means->is_all_in_scope,
				       .expected_pid = run->options.expected_pid };
	struct probe_feed feed = { .programs = programs,
				   .targets = &run->targets,
				   .profile = run->profile = profile_new(),
				   .limit_bytes = means->max_memory_bytes / PROFILE_SHARE_DIVISOR };
	struct profile_range range = { 0 };

	probe_feeds_add(means->feeds, &feed);
	schedule_note_request(means->schedule);
	r = placement_start(&placement, &run->problem);

	bool is_wanted = r == 0 && probe(run, &placement, &range);

	placement_clear(&placement);
	is_wanted = is_wanted && run->pause(run, CAPTURE_ENDING, 0) != CAPTURE_ABANDON;
	probe_feeds_finish(means->feeds, &feed, is_wanted);
	if (!is_wanted)
		return r ?: -ECANCELED;
	range.shed_labels = profile_get_range(run->profile)->shed_labels;
	*profile_range(run->profile) = range;
	add_comments(run, &placement);
	return 0;
}
