/* A step is about ten seconds of the history, encoded as requests.
 *
 * Once a server has stored a part of a step, the history can no longer stand in for the rest:
 * reading it again could divide it differently. So the sender holds on to those very requests,
 * and they outlast it in a file; see step_file.h. */
#pragma once

#include "server/push/batch.h"
#include "server/push/outbox.h"

/* All zeroes is no step. */
struct step {
	struct outbox_span span;
	uint64_t duration_ns;   /* what its windows cover */
	push_batch requests;    /* those that are still to be sent */
	size_t first_count;     /* how many there were at first */
	unsigned failure_count; /* of its latest tries, in a row */
	uint64_t due_ns;        /* of its next try, if it keeps failing */
	bool has_loss;          /* a request was refused for good */
};

typedef ARRAY(struct step) step_list;

void step_clear(struct step *step);

size_t steps_size_bytes(const step_list *steps);
void steps_clear(step_list *steps);

/* The steady clock is @ahead_ns ahead of the wall clock. These return 0 or -errno. */
int steps_save(const step_list *steps, const char *path, uint64_t ahead_ns);
/* Fills the empty @steps, and removes the file, so that no later run sends them again. A file that
 * makes no sense is -EBADMSG. */
int steps_take(step_list *steps, const char *path, uint64_t ahead_ns);
