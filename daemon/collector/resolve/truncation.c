#include "collector/resolve/truncation.h"

#include "base/log.h"

static const char *const causes[WALK_END_COUNT] = {
	[WALK_TOO_DEEP] = "it has more frames than dwell keeps",
	[WALK_NO_RULE] = "that code has neither unwind data nor a frame pointer",
	[WALK_UNSUPPORTED] =
		"that code is of 32 bits, or has an unwind rule that dwell cannot follow",
	[WALK_UNREADABLE] = "the stack's memory could not be read",
	[WALK_NO_MAPPING] = "the next return address is in no code",
	[WALK_NOT_LOADED] = "the mappings or the unwind table were not there in time",
};

static const char *name_location(const struct profile *profile, uint32_t location)
{
	size_t count;

	if (!location)
		return "its first user frame";

	const struct profile_line *lines = profile_get_lines(profile, location, &count);

	return profile_get_string(profile,
				  profile_get_function(profile, lines[count - 1].function)->name);
}

void truncation_log(const struct thread_sample *sample, const struct profile *profile,
		    uint32_t location)
{
	struct process *process = sample->process;
	enum walk_end end = sample->stack->shape.end;

	if (!process || end >= WALK_END_COUNT || !causes[end] ||
	    process->logged_walk_ends & 1U << end)
		return;
	process->logged_walk_ends |= 1U << end;
	log_debug("process %u (%.*s): a stack is truncated at %s: %s", process->key.pid, COMM_BYTES,
		  sample->key.comm, name_location(profile, location), causes[end]);
}
