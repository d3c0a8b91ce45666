/* A profile: weights by stack and labels, with everything that they refer to stored once. A closed
 * window is a profile, and so is the answer to a query.
 *
 * The functions that intern return an ID, the same one for the same contents. IDs count from 1 in
 * each table; 0 is "none" and, for strings, "". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "profile/labels.h"
#include "profile/types.h"

struct profile;

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_INTERPRETED,
	FRAME_GENERATED
};

/* Why a frame's function is a placeholder such as libfoo.so+0x1a2b, if it is. */
enum frame_naming {
	FRAME_NAMED,
	FRAME_NO_SYMBOL,
	FRAME_NOT_READ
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
	uint32_t kind;    /* enum frame_kind */
	uint32_t unnamed; /* enum frame_naming */
	/* A string: the runtime that named the frame, as a value of OpenTelemetry's
	 * profile.frame.type. 0 for the kernel, the code of a file, and a gap. */
	uint32_t runtime;
};

_Static_assert(sizeof(struct profile_location) == 24, "padding would keep equal locations apart");

/* Where the kernel hides its symbols, one such frame stands for all of a stack's kernel frames. */
static inline bool profile_location_is_hidden_kernel(const struct profile_location *location)
{
	return location->kind == FRAME_KERNEL && location->unnamed == FRAME_NO_SYMBOL &&
	       !location->address;
}

enum {
	PROFILE_LISTED_GAPS = 3,
	PROFILE_LISTED_LOSSES = 5,
};

/* How well the history could answer. All zeroes for a profile from anywhere else. */
struct profile_past {
	uint64_t asked_from_unix_ns, asked_to_unix_ns; /* 0 unless the past was asked for */
	uint64_t end_unix_ns;
	/* Stretches between the start and the end that no window covers; the first few. */
	uint64_t gap_count;
	struct profile_gap {
		uint64_t from_unix_ns, to_unix_ns;
	} gaps[PROFILE_LISTED_GAPS];
	uint64_t repeated_ns; /* covered twice, since the clock was set back */

	/* Detail that was given up with age or to save disk space. Totals are whole regardless. */
	uint32_t aged_labels; /* LABEL_BIT()s */
	bool has_aged_frames;
	uint64_t widest_window_ns;

	uint64_t damaged_count; /* pieces of the store that failed their checks */
	/* The stretches that they cost, where that is known; the first few. */
	uint64_t loss_count;
	struct profile_loss {
		uint64_t from_unix_ns, to_unix_ns;
		bool is_partial; /* only the stacks and IDs of threads that slept on are gone */
	} losses[PROFILE_LISTED_LOSSES];
	bool is_store_unreadable; /* for now, and not because of damage */
	bool is_store_failing;
	bool is_cut_short; /* it ends early, since more weight could not be added up */
};

/* What a profile covers. Its duration leaves out any gaps. */
struct profile_range {
	uint64_t start_unix_ns, duration_ns;
	uint64_t period_ns;        /* between CPU samples */
	uint64_t sampled_below_ns; /* longer waits are all exact */

	/* Detail that was given up to save memory. Totals are whole regardless. */
	uint32_t shed_labels; /* LABEL_BIT()s */
	bool has_shed_frames;
	uint64_t shed_stalls;
	/* A bit for each enum sample_kind of which some weight under [lost] has only its state. */
	uint32_t unlabelled_kinds;

	struct profile_past past;
};

struct profile_sample {
	uint32_t stack, labels;
	int64_t count, weight;
	int64_t longest_ns; /* of a SAMPLE_LENGTH; 0 for the others */
};

/* One wait of one thread, from leaving the CPU until running again. Its labels are those of its
 * longer part, blocked or runnable. */
struct profile_stall {
	uint64_t start_unix_ns, duration_ns;
	uint64_t runnable_ns; /* the part that was a wait for a CPU */
	uint32_t stack, labels;
	/* Both are 0 if the waker is unknown. An interrupt or [outside] has only the comm label. */
	uint32_t waker_stack, waker_labels;
};

/* A profile's lists of single waits. */
enum profile_list {
	/* Those that ended in its range and lasted at least STALL_MIN_NS. */
	PROFILE_STALLS,
	/* Every thread at the end of its range, with its wait so far. A thread on a CPU has only
	 * labels, and one that has just left it has no stack. */
	PROFILE_THREADS,
	PROFILE_LISTS,
};

enum {
	STALL_MIN_NS = 1000 * 1000
};

enum profile_table {
	PROFILE_STRINGS,
	PROFILE_MODULES,
	PROFILE_FUNCTIONS,
	PROFILE_LOCATIONS,
	PROFILE_STACKS,
	PROFILE_LABEL_SETS,
	PROFILE_TABLES,
};

/* The names of the frames that stand for gaps. */
#define PROFILE_TRUNCATED "[truncated]"
#define PROFILE_ANONYMOUS "[anon]"
#define PROFILE_LOST "[lost]"
/* Wakers that are no thread in scope. Each is the root of its stack, and its comm. */
#define PROFILE_OUTSIDE "[outside]"
#define PROFILE_TIMER "[timer]"
#define PROFILE_INTERRUPT "[interrupt]"
/* Any kind of interrupt, where the kernel hides its symbols. Also a kernel frame without a name. */
#define PROFILE_KERNEL "[kernel]"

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
/* Returns the location of a gap such as PROFILE_LOST. */
uint32_t profile_intern_gap(struct profile *profile, const char *name);
/* @locations are leaf first. */
uint32_t profile_intern_stack(struct profile *profile, const uint32_t *locations, size_t count);
uint32_t profile_intern_labels(struct profile *profile, const struct label_set *labels);

/* Adds @count samples or waits, as the state label says, that weigh @weight together. */
void profile_add(struct profile *profile, uint32_t stack, const struct label_set *labels,
		 int64_t count, int64_t weight);
/* The same, with labels that are interned already. */
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);

void profile_add_stall(struct profile *profile, enum profile_list list,
		       const struct profile_stall *stall);
/* Keeps the items of @list for which @keeps, which is as long as the list, is true. */
void profile_keep_stalls(struct profile *profile, enum profile_list list, const bool *keeps);

/* Adds a sentence for whoever reads the profile. Merging leaves comments behind. */
void profile_add_comment(struct profile *profile, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Reading. An ID must exist, and only a string's may be 0. Pointers hold until the profile
 * changes. */
const struct profile_range *profile_get_range(const struct profile *profile);
/* Returns the highest ID in @table. */
uint32_t profile_count(const struct profile *profile, enum profile_table table);
const char *profile_get_string(const struct profile *profile, uint32_t id);
const struct profile_module *profile_get_module(const struct profile *profile, uint32_t id);
const struct profile_function *profile_get_function(const struct profile *profile, uint32_t id);
const struct profile_location *profile_get_location(const struct profile *profile, uint32_t id);
const struct profile_line *profile_get_lines(const struct profile *profile, uint32_t location,
					     size_t *count);
const uint32_t *profile_get_stack(const struct profile *profile, uint32_t id, size_t *count);
const struct label_set *profile_get_labels(const struct profile *profile, uint32_t id);
/* Whether @labels are those of a wait for work. */
bool profile_is_idle(const struct profile *profile, const struct label_set *labels);
const struct profile_sample *profile_get_samples(const struct profile *profile, size_t *count);
const struct profile_stall *profile_get_stalls(const struct profile *profile,
					       enum profile_list list, size_t *count);
/* Returns the IDs of strings. */
const uint32_t *profile_get_comments(const struct profile *profile, size_t *count);
size_t profile_size_bytes(const struct profile *profile);

/* A profile as its arrays lie in memory, for another process of this very program, which does not
 * check them. The indexes stay behind; the copy builds them if anything is ever added to it. */
void profile_pack(const struct profile *profile, struct buffer *packed);
struct profile *profile_unpack(struct cursor packed);
