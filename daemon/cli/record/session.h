/* One recording: the daemon's pipeline with its history in memory, from a start to an end. */
#pragma once

#include "cli/record/launch.h"
#include "cli/record/leftovers.h"
#include "collector/collector.h"
#include "server/query/result.h"

struct session;

/* These log a failure, and return 0 or -errno. */

/* Starts collecting. The scope is the held @launch, or else that of @options, whose other parts
 * it fills in. Call while the process has one thread; its signals stay blocked from here on. */
int session_new(struct collector_options *options, struct launch *launch, struct session **out);
/* Attaches the probes of @query, and gives it their capture, to be dropped before the session.
 * Returns -EINVAL if it is to blame. */
int session_probe(struct session *session, struct query *query, uint64_t limit_ns);
/* Runs the command to its end. Without one, it waits for a signal, for the end of the processes in
 * scope, or for @limit_ns unless that is 0. Returns -ECANCELED if the command did not start. */
int session_run(struct session *session, uint64_t limit_ns, uint32_t needed_labels);
/* After a command's run, goes on until all that it left running has ended, or until a signal. */
int session_await_leftovers(struct session *session);

/* Returns the processes that were still there when the run ended. */
struct leftovers session_find_leftovers(struct session *session);
/* Returns a new profile with what @selection wants of the run. */
struct profile *session_select(struct session *session, const struct selection *selection);
/* Ends the capture of @query, and fills @result. */
int session_select_capture(struct session *session, struct query *query,
			   struct query_result *result);
/* How long the command ran, or the wait lasted. */
uint64_t session_elapsed_ns(const struct session *session);
void session_free(struct session *session);
DEFINE_CLEANUP(session)
