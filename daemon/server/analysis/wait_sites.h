/* Waits by their site: state, reason and stack. */
#pragma once

#include "server/analysis/frames.h"

struct wait_site {
	struct frames_cursor root;
	/* These point into a profile, and are "" where unknown. */
	const char *state, *reason, *idle;
	const char *comm; /* or FRAMES_SEVERAL */

	struct weight weight; /* the time that passed in the profile's range */
	/* The rest is about the whole lengths of the waits that ended in that range. */
	int64_t count;
	bool has_lengths;
	int64_t median_ns, p99_ns, longest_ns;
};

/* @frames keeps lengths. Returns the sites ordered by weight_compare(); the caller frees them. */
struct wait_site *wait_sites_list(const struct frames *frames, const struct profile *profile,
				  size_t *count);
