#include "record/summary.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/log.h"
#include "render/amount.h"
#include "terminal/activity.h"

enum {
	LISTED_FUNCTIONS = 5,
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
	int64_t total_ns = activity_weight(&functions.total, ACTIVITY_ALL);

	activity_sort(&functions, ACTIVITY_ALL);
	if (total_ns)
		log_info("%s of %s time; the heaviest functions:",
			 amount_format(total_ns, "nanoseconds").text, type->name);
	for (size_t i = 0; i < functions.rows.count && i < LISTED_FUNCTIONS; i++) {
		const struct activity_row *row = &functions.rows.items[i];

		log_info("  %6s  %.100s  %s",
			 amount_format_share(activity_weight(&row->weights, ACTIVITY_ALL), total_ns)
				 .text,
			 row->name, row->place);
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

void summary_log(const struct profile *wall, const struct profile *written,
		 const struct profile_type *type, uint64_t elapsed_ns)
{
	log_time(wall, elapsed_ns);
	log_functions(written, type);
	if (type->states == LABEL_IS_RUNNING)
		log_precision(written);
}
