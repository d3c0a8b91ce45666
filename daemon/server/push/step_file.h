/* Keeps the held steps in the data directory, so that they outlast a stop or a crash.
 *
 * T.unsent has their requests, and is replaced when a step is held or ends. In between, T.sent gets
 * a hash for each request that need not be made again. So after a crash only those are repeated
 * whose answers had not come. For the sender's thread. */
#pragma once

#include "server/push/step.h"

struct step_file {
	char *unsent_path, *sent_path;
	int sent_fd; /* or -1 */
	bool is_failing;
};

/* Fills the empty @steps with what an earlier run has left for @target. Logs a failure. */
void step_file_init(struct step_file *file, const char *data_dir, const char *target,
		    step_list *steps);
void step_file_clear(struct step_file *file);

/* Logs the first failure in a row. */
void step_file_save(struct step_file *file, const step_list *steps);
void step_file_strike_off(struct step_file *file, const struct push_request *request);
