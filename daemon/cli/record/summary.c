#include "cli/record/summary.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/log.h"
#include "cli/terminal/activity.h"
#include "server/render/amount.h"
#include "server/render/call_figures.h"
#include "server/render/call_site.h"
#include "server/render/layout.h"

enum {
	LISTED_FUNCTIONS = 5,
	MAX_NAME_WIDTH = 100,
	/* With fewer, the share of a function errs by more than a tenth of the whole. */
	ENOUGH_SAMPLES = 25,
};

static void log_time(const struct profile *wall, uint64_t elapsed_ns)
{
	auto_activity processes = activity_list(wall, ACTIVITY_BY_PROCESS, "");
	const struct activity_weights *total = &processes.total;
	auto_buffer line = { 0 };

	buffer_printf(&line, "%s elapsed", amount_format((int64_t)elapsed_ns, "nanoseconds").text);
	for (int column = 0; column < ACTIVITY_COLUMNS; column++) {
		/* Not "0 running", which a sampler cannot know. */
		if (!total->ns[column] && column == ACTIVITY_RUNNING)
			buffer_printf(&line, ", no CPU sample");
		if (total->ns[column])
			buffer_printf(&line, ", %s %s",
				      amount_format(total->ns[column], "nanoseconds").text,
				      activity_column_names[column]);
		if (column == ACTIVITY_BLOCKED && activity_reason(total))
			buffer_printf(&line, " (most on %s)", activity_reason(total));
	}
	log_info("%s", line.data);
}

static void log_functions(const struct profile *profile, const struct profile_type *type)
{
	auto_activity functions = activity_list(profile, ACTIVITY_BY_FUNCTION, "");
	int64_t total = activity_weight(&functions.total, ACTIVITY_ALL);

	activity_sort(&functions, ACTIVITY_ALL);
	if (total)
		log_info("%s of %s%s; the heaviest functions:",
			 amount_format(total, type->unit).text, type->name,
			 profile_type_is_time(type) ? " time" : "");
	for (size_t i = 0; i < functions.rows.count && i < LISTED_FUNCTIONS; i++) {
		const struct activity_row *row = &functions.rows.items[i];
		int64_t weight = activity_weight(&row->weights, ACTIVITY_ALL);
		auto_free char *name = layout_shorten(row->name, MAX_NAME_WIDTH);

		log_info("  %6s  %s  %s", amount_format_share(weight, total).text, name,
			 row->place);
	}
}

static void log_calls(const struct profile *profile, const struct profile_type *type)
{
	auto_call_figures list = call_figures_list(&(struct rendering){ profile, .type = type });
	int64_t calls = frames_total(list.frames).calls;

	log_info("%" PRId64 " call%s%s", calls, calls == 1 ? "" : "s",
		 calls ? "; by function, with its own time:" : "");
	for (size_t i = 0; i < list.rows.count && i < LISTED_FUNCTIONS; i++) {
		const struct call_figures *figures = &list.rows.items[i];
		auto_free char *name = layout_shorten(figures->name, MAX_NAME_WIDTH);

		log_info("  %9" PRId64 "  %8s  %s", figures->self.calls,
			 figures->untimed ? "-"
					  : amount_format(figures->self.value, "nanoseconds").text,
			 name);
	}
}

struct site {
	const struct frame *frame;
	int64_t events;
};

static int most_events_first(const void *a, const void *b)
{
	return compare_numbers(((const struct site *)b)->events, ((const struct site *)a)->events);
}

/* Every event of a kind is in the same function of the kernel, so it goes to the program's call. */
static void log_events(const struct profile *profile)
{
	scoped(frames) *frames = frames_new(profile, &(struct frames_options){ 0 });
	auto_free struct site *sites = xcalloc(frames_count(frames) + 1, sizeof(*sites));
	ARRAY(const struct frame *) stack = { 0 };
	int64_t total = frames_total(frames).value;
	size_t count;
	const struct sample_path *traces = frames_get_traces(frames, &count);

	for (size_t i = 0; i < count; i++) {
		struct frames_cursor cursor = traces[i].root;

		stack.count = 0;
		for (uint32_t id; (id = frames_next(&cursor));)
			array_push(&stack, frames_get(frames, id));
		/* The name of one of several events is no function. */
		if (stack.count > 1 && !*stack.items[stack.count - 1]->module &&
		    stack.items[stack.count - 1]->kind == FRAME_NATIVE)
			stack.count--;
		if (!stack.count)
			continue;

		const struct frame *frame =
			stack.items[call_site_find(stack.items, stack.count).site];
		struct site *site = &sites[frame - frames_get(frames, 0)];

		*site = (struct site){ frame, site->events + traces[i].weight.value };
	}
	array_free(&stack);
	qsort(sites, frames_count(frames) + 1, sizeof(*sites), most_events_first);
	log_info("%" PRId64 " event%s%s", total, total == 1 ? "" : "s",
		 total ? "; the functions that caused most:" : "");
	for (size_t i = 0; i < LISTED_FUNCTIONS && i < frames_count(frames) && sites[i].events;
	     i++) {
		auto_free char *name = layout_shorten(sites[i].frame->name, MAX_NAME_WIDTH);

		log_info("  %9" PRId64 "  %s", sites[i].events, name);
	}
}

static void log_precision(const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	int64_t taken = 0;

	for (size_t i = 0; i < count; i++)
		taken += samples[i].count;
	if (taken < ENOUGH_SAMPLES)
		log_info("only %" PRId64
			 " sample%s: raise --frequency, or count waits too with --type wall",
			 taken, taken == 1 ? "" : "s");
}

static void log_leftovers(const struct leftovers *leftovers)
{
	auto_free char *names = leftovers_describe(leftovers);

	log_info("the command left %s still running, and the profile ends here; --wait-all records "
		 "such a daemon to its end, and --pid attaches to it",
		 names);
}

void summary_log(const struct profile *wall, const struct profile *written,
		 const struct profile_type *type, uint64_t elapsed_ns,
		 const struct leftovers *leftovers)
{
	log_time(wall, elapsed_ns);
	if (profile_type_is_calls(type))
		log_calls(written, type);
	else if (type->is_counted)
		log_events(written);
	else
		log_functions(written, type);
	if (leftovers->list.count)
		log_leftovers(leftovers);
	else if (type->states == LABEL_IS_RUNNING && !type->is_probed)
		log_precision(written);
}
