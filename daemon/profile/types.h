/* The kinds of sample and the types of profile. Selection, the store, pushes, renderers and the web
 * page learn all they know of either from the two tables in type_table.c, which are constant.
 *
 * A kind says what a sample's figures mean. A type is what users ask for: the samples of one kind
 * in some states, with a name and a unit. So a new type is a row of profile_types. If its samples
 * must not add up with any that exist, it also takes the next number in enum sample_kind. */
#pragma once

#include "profile/labels.h"

/* Samples of different kinds never add up. The numbers are part of the stored format. */
enum sample_kind {
	/* What a thread did itself, in the window in which that happened. */
	SAMPLE_TIME,
	/* Blocked time, whole, in the window in which it ended. The stack is the waker's; the
	 * labels are the sleeper's, and two of the waker. */
	SAMPLE_WAKER,
	/* The whole lengths of the waits that ended, in one of the classes of lengths.h. The count
	 * is in units of 1/LENGTH_COUNT_ONE, since that of a sampled wait need not be whole. */
	SAMPLE_LENGTH,
	/* There is room for so many. */
	SAMPLE_KINDS = 16,
};

/* A kind needs a row only where it differs from all zeroes. */
struct sample_traits {
	/* Its samples hold each moment of each thread once. Timelines and metrics add them up. */
	bool is_thread_time;
	/* The state and the reason are those of the stack, so the page draws a wait on top of it.
	 */
	bool has_own_stack;
	/* It weighs nothing, but tells the lengths of what other samples hold, whatever their type.
	 */
	bool is_length;
	uint32_t own_labels; /* the LABEL_BIT()s that no other kind has */
};

/* In pprof's words. Another tool's file can have any unit. */
#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_BYTES "bytes"
#define UNIT_COUNT "count"

struct profile_type {
	const char *name;
	const char *title; /* on the web page */
	enum sample_kind kind;
	unsigned states;
	const char *count_name; /* NULL if its counts are of different things and do not add up */
	const char *weight_name, *unit;

	/* The parameter that says what to probe, or NULL, and a value to suggest for it. */
	const char *target, *target_example;
	/* Stands in for it when no function has a return probe. May be NULL. */
	const struct profile_type *untimed;

	/* Its names for Pyroscope and in OTLP. NULL unless it is pushed; no two that are share
	 * samples. */
	const char *pyroscope_name, *otlp_name;
	bool is_pushed_in_periods; /* OTLP gets its weights as counts of the period */

	/* Its samples come from probes that are set for the request, and not from the history. */
	bool is_probed;
	/* Nothing is sampled: every event is counted, and shares are of those counts. */
	bool is_counted;
	/* Each stack ends in a function that was called, which has figures of its own. */
	bool is_calls;
};

extern const struct sample_traits sample_traits[SAMPLE_KINDS];
/* The default comes first, and a row without a name last. */
extern const struct profile_type profile_types[];

static inline const struct sample_traits *sample_traits_of(const struct label_set *labels)
{
	return &sample_traits[labels->kind];
}

/* Returns the only kind that has the label @key, or -ENOENT if any may. */
int sample_kind_owning(enum label_key key);
bool sample_kind_has_label(enum sample_kind kind, enum label_key key);

/* Returns the type called @name, or NULL. */
const struct profile_type *profile_type_find(const char *name);
/* Returns the type as which samples of @kind in @state are pushed, or NULL. */
const struct profile_type *profile_type_find_pushed(enum sample_kind kind, unsigned state);
bool profile_type_is_time(const struct profile_type *type);
/* @type may be NULL. */
bool profile_type_is_calls(const struct profile_type *type);
