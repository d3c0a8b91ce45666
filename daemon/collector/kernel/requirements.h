/* What dwell needs from the kernel and which privileges, probed one by one. `dwell check` prints
 * them all, and the collector refuses to start on the first required one that is missing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct requirement {
	const char *name;
	bool is_met;
	bool is_required;
	/* What was found; or, if it is not met, what is lost and how to fix it. One line. */
	char detail[320];
};

enum {
	REQUIREMENTS_MAX = 24
};

/* Fills @requirements and returns their number. */
size_t requirements_probe(struct requirement requirements[REQUIREMENTS_MAX],
			  bool allow_unsafe_kernel);

/* Logs the first required one that is missing and returns -ENOTSUP, or returns 0. */
int requirements_demand(bool allow_unsafe_kernel);
