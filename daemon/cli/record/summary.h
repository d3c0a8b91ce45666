/* The few lines that `dwell record` prints when it is done. */
#pragma once

#include "cli/record/leftovers.h"
#include "profile/selection.h"

/* @wall is all the time of the run, and @written is the profile of @type that was asked for. */
void summary_log(const struct profile *wall, const struct profile *written,
		 const struct profile_type *type, uint64_t elapsed_ns,
		 const struct leftovers *leftovers);
