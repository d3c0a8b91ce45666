/* Profiles from pprof files, dwell's own or others'. */
#pragma once

#include "server/query/result.h"

enum {
	PPROF_MAX_BYTES = 256 << 20, /* also after decompression */
	PPROF_MAX_DEPTH = 65536,
	SAVED_MAX_COMMENTS = 64,
};

/* Of all values together. It holds the longest range of a daemon, and leaves room to subtract. */
#define SAVED_MAX_MAGNITUDE (INT64_MAX / 2)

/* Starts as all zeroes. */
struct saved_profile {
	struct profile *profile;
	/* A row of profile_types, or else the file's own. Samples of a foreign type may lack a
	 * state, and their weight is in the type's unit, which is nanoseconds for any unit of
	 * time. */
	const struct profile_type *type;
	struct profile_type *foreign_type; /* the same if it is foreign, and else NULL */
	uint32_t command_runs;             /* how many whole runs of a command it holds */
	bool has_other_time; /* whether a file that is no such run has been added to it */
};

#define auto_saved_profile __attribute__((cleanup(saved_profile_clear))) struct saved_profile

/* These return 0, or -EINVAL with one sentence in @problem. */

/* Reads a file's bytes, gzipped or not. The weight is the sample type called @sample_type, or the
 * file's default if that is NULL. Labels that dwell does not know are left out. */
int pprof_read(const void *data, size_t size, const char *sample_type, struct saved_profile *out,
	       struct buffer *problem);
/* Adds @from to @sum, if their types agree. Its comments come too, after any @name. */
int saved_profile_add(struct saved_profile *sum, const struct saved_profile *from, const char *name,
		      struct buffer *problem);
/* Takes the place of query_finish(): the type is that of @saved, unless type= picks a part of it.
 * Fills @result for query_render(), with @base, which may be NULL, as the profile to subtract.
 * @saved must outlive the query. */
int saved_profile_select(const struct saved_profile *saved, const struct saved_profile *base,
			 struct query *query, struct query_result *result, struct buffer *problem);

/* Takes the row of profile_types that measures the same as @type, or else a copy of @type. */
void saved_profile_set_type(struct saved_profile *saved, const struct profile_type *type);
void saved_profile_clear(struct saved_profile *saved);
