/* The single waits that /stalls and /threads answer with, and their JSON.
 *
 *   {"from", "to", "matched", "shed", "comments": [], "stalls": [WAIT]}
 *   {"time", "comments": [], "threads": [WAIT, or only "labels" for a thread on a CPU]}
 *   WAIT: {"start", "duration_ns", "runnable_ns", "ongoing" (of stalls), "labels": {},
 *          "stack": [NAME], "frames": [{"kind", "module", "file", "line", "inlined"}],
 *          "waker": {"labels", "stack", "frames"}}
 *
 * Thousands of threads share a few stacks, so the text can be a hundred times the size of the list.
 * It is written a piece at a time. */
#pragma once

#include "server/query/query.h"

struct listed_wait {
	const struct profile_stall *stall;
	bool is_ongoing;
};

enum {
	WAIT_LIST_CACHED_STACKS = 16
};

struct written_stack {
	uint32_t id;
	struct buffer json;
};

struct wait_list {
	struct profile *profile; /* with the comments */
	bool is_of_stalls;
	ARRAY(struct listed_wait) waits;
	size_t matched_count;              /* before the limit */
	uint64_t from_unix_ns, to_unix_ns; /* both 0 if nothing is covered */
	size_t written_count;              /* of pieces */
	struct written_stack recent_stacks[WAIT_LIST_CACHED_STACKS]; /* by ID, modulo the count */
};

/* Takes over @profile, which is what the selection of @query chose. Lists stalls if the selection
 * has them, and else threads. Returns NULL with a sentence in @problem if the query is at fault. */
struct wait_list *wait_list_new(const struct query *query, struct profile *profile,
				struct buffer *problem);
void wait_list_free(struct wait_list *list);
DEFINE_CLEANUP(wait_list)

/* Appends the next piece of the JSON. Returns false if there was none. */
bool wait_list_write(struct wait_list *list, struct buffer *out);
size_t wait_list_size_bytes(const struct wait_list *list);
