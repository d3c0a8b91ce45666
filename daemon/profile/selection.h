/* Which samples of a profile somebody wants, and with how much detail. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

struct filter {
	enum label_key key;
	bool excludes;
	uint32_t number; /* for a numeric label */
	char *text;      /* for any other */
};

/* The parts of a profile, as members of a set. */
enum {
	SELECT_SAMPLES = 1 << 0, /* of the type's kind */
	SELECT_LENGTHS = 1 << 1,
	SELECT_STALLS = 1 << 2,
	SELECT_THREADS = 1 << 3,
};

/* All zeroes selects everything as it is. */
struct selection {
	const struct profile_type *type;
	/* 0 is the samples if there is a type, and else every part. */
	unsigned parts;
	uint64_t min_stall_ns;
	/* A sample must match one filter of each label that has any, and none that excludes. */
	ARRAY(struct filter) filters;

	/* Unless it is 0, light samples keep only this many frames at their root. */
	uint32_t light_depth;
	uint32_t dropped_labels; /* LABEL_BIT()s; filters still see them */
	bool drops_stacks;       /* everything goes under [lost] */
	/* Unless it is 0, only samples with this value of the label pid lose anything. */
	uint32_t shed_pid;
};

enum {
	SELECTION_MAX_FILTERS = 64,
	SELECTION_MAX_NUMBER = INT32_MAX,
};

/* Returns 0, -E2BIG past SELECTION_MAX_FILTERS, or -EINVAL if the label cannot have @value. */
int selection_add_filter(struct selection *selection, enum label_key key, bool excludes,
			 const char *value);
/* Returns the LABEL_BIT()s of the labels that have a filter. */
uint32_t selection_filtered_labels(const struct selection *selection);
/* Returns the SELECT_ bits that apply. */
unsigned selection_parts(const struct selection *selection);
/* Whether samples with @labels, which belong to @profile, are selected. */
bool selection_matches(const struct selection *selection, const struct profile *profile,
		       const struct label_set *labels);
/* The same by the filters alone, as for stalls and threads. */
bool selection_passes_filters(const struct selection *selection, const struct profile *profile,
			      const struct label_set *labels);
void selection_clear(struct selection *selection);
