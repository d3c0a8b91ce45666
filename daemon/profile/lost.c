#include "profile/lost.h"

#include <string.h>

/* The system names are stored in the history. */
static const struct {
	const char *system_name, *explanation;
} causes[LOSS_COUNT + 1] = {
	[LOSS_NO_MEMORY] = { "[lost: memory]", "there was no room for the stacks; a higher "
					       "--max-memory makes more" },
	[LOSS_BEHIND] = { "[lost: behind]",
			  "the kernel's buffers filled before dwell read them, as when dwell is "
			  "stopped or gets too little CPU time" },
	[LOSS_HOOK_SKIPPED] = { "[lost: hook skipped]",
				"the kernel did not let dwell take the stacks of those waits, since "
				"another BPF program was running" },
	[LOSS_CLOCK_STOPPED] = { "[lost: clock stopped]",
				 "a CPU took no samples while it was being plugged in or unplugged" },
	[LOSS_SHORT_RUNS] = { "[lost: short runs]",
			      "threads ran for so few microseconds at a time that the clock missed "
			      "them" },
	[LOSS_NO_WAKEUP] = { "[lost: no wake-up]", "dwell did not see who ended those waits" },
	[LOSS_PROBES_BUSY] = { "[lost: probes busy]",
			       "too many threads were preempted inside probes at once" },
	[LOSS_COUNT] = { NULL, "the stacks could not be kept" },
};

uint32_t lost_intern_stack(struct profile *profile, enum loss cause)
{
	struct profile_function function = {
		.name = profile_intern_string(profile, PROFILE_LOST),
		.system_name = profile_intern_string(profile, causes[cause].system_name),
	};
	struct profile_line line = { .function = profile_intern_function(profile, &function) };
	uint32_t location =
		profile_intern_location(profile, &(struct profile_location){ 0 }, &line, 1);

	return profile_intern_stack(profile, &location, 1);
}

enum loss lost_get_cause(const struct profile *profile, const struct profile_function *function)
{
	const char *system_name = profile_get_string(profile, function->system_name);
	enum loss cause = 0;

	while (cause < LOSS_COUNT && strcmp(system_name, causes[cause].system_name) != 0)
		cause++;
	return cause;
}

const char *lost_explain(enum loss cause)
{
	return causes[cause].explanation;
}
