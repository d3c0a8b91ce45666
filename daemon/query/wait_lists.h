/* The JSON of /stalls and /threads, which docs/http.md describes.
 *
 *   {"from", "to", "comments": [], "matched", "shed", "stalls": [WAIT]}
 *   {"time", "comments": [], "threads": [WAIT, or only "labels" for a thread on a CPU]}
 *   WAIT: {"start", "duration_ns", "runnable_ns", "ongoing" (of stalls), "labels": {},
 *          "stack": [NAME], "frames": [{"kind", "module", "file", "line", "inlined"}],
 *          "waker": {"labels", "stack", "frames"}}
 */
#pragma once

#include "query/query.h"

/* @profile is what the query's selection chose. These return 0, or -EINVAL with a sentence in
 * @problem. */
int wait_lists_write_stalls(const struct query *query, struct profile *profile, struct buffer *out,
			    struct buffer *problem);
int wait_lists_write_threads(const struct query *query, struct profile *profile, struct buffer *out,
			     struct buffer *problem);
