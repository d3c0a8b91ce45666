/* A profile: weights by stack and labels, with everything that they refer to stored once. A closed
 * window is a profile, and so is the answer to a query.
 *
 * The functions that intern return an ID, the same one for the same contents. IDs count from 1 in
 * each table; 0 is "none" and, for strings, "". */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "profile/labels.h"

struct profile;

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_INTERPRETED,
	FRAME_GENERATED
};

struct profile_module {
	uint32_t path, build_id; /* strings */
};

struct profile_function {
	uint32_t name, system_name, file; /* strings */
	uint32_t start_line;
};

struct profile_line {
	uint32_t function, line;
};

struct profile_location {
	uint64_t address;
	uint32_t module;  /* 0 for a gap such as [truncated] */
	uint16_t kind;    /* enum frame_kind */
	uint16_t unnamed; /* 1 if its function is a placeholder such as libfoo.so+0x1a2b */
};

/* What a profile covers. */
struct profile_range {
	uint64_t start_unix_ns, duration_ns;
	uint64_t period_ns;        /* between CPU samples */
	uint64_t sampled_below_ns; /* longer waits are all exact */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(profile)

struct profile_range *profile_range(struct profile *profile);

/* Takes any bytes, and stores them as valid UTF-8. */
uint32_t profile_intern_string(struct profile *profile, const char *text);
uint32_t profile_intern_module(struct profile *profile, const struct profile_module *module);
uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function);
/* @lines are innermost first; there is at least one. */
uint32_t profile_intern_location(struct profile *profile, const struct profile_location *location,
				 const struct profile_line *lines, size_t line_count);
/* @locations are leaf first. */
uint32_t profile_intern_stack(struct profile *profile, const uint32_t *locations, size_t count);

/* Adds @count samples or waits, as the state label says, that weigh @weight_ns together. */
void profile_add(struct profile *profile, uint32_t stack, const struct label_set *labels,
		 int64_t count, int64_t weight_ns);
