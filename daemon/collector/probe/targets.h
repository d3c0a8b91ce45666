/* From the names in a request to the places where probes go. */
#pragma once

#include "base/buffer.h"
#include "collector/workers/objects.h"
#include "profile/probed.h"

enum {
	TARGETS_MAX_SITES = 256
};

enum site_kind {
	SITE_TRACEPOINT,
	SITE_PAGE_FAULT,
	SITE_MARKER,
	SITE_FUNCTION,
};

struct target_file {
	int fd; /* O_PATH */
	char *path;
	bool is_program; /* else it is a library, which any program may load */
};

/* No two are in the same place. A marker, or a name of several static functions, has many. */
struct target_site {
	enum site_kind kind;
	/* An event as a profile should name it, or a function as in the list of functions. */
	char *name;
	uint64_t tracepoint_id;

	/* For markers and functions. */
	size_t file;                       /* its index */
	uint64_t offset, semaphore_offset; /* in the file; the second is 0 if there is none */
	bool is_timed;                     /* a return probe is safe, in whatever process */
};

/* All zeroes is none. */
struct targets {
	ARRAY(struct target_file) files;
	ARRAY(struct target_site) sites;
	struct probed_functions functions;
	ARRAY(char *) omissions; /* sentences on the matched functions that can take no probe */
};

/* Blocks, within the limits of @objects. Returns 0, or -errno with one sentence in @problem;
 * -EINVAL blames the request. */
int targets_find(struct objects *objects, const struct probe_request *request,
		 struct targets *targets, struct buffer *problem);
void targets_clear(struct targets *targets);

static inline bool targets_are_timed(const struct targets *targets)
{
	bool is_any = false;

	array_foreach(site, &targets->sites)
		is_any |= site->is_timed;
	return is_any;
}
