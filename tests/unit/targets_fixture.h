/* For tests that ask where probes would go. They run in object_fixture.h's scratch directory. */
#pragma once

#include "collector/probe/targets.h"
#include "object_fixture.h"

/* What the last request found. */
extern struct targets found;

/* Both must succeed. The second takes events up to a NULL. */
void find_functions(const char *function);
void find_events(const char *event, ...) __attribute__((sentinel));

/* Both must be blamed on the request, with each of the phrases in one printable line. */
#define assert_function_refused(function, ...)                                                     \
	assert_refused(NULL, function, (const char *[]){ __VA_ARGS__, NULL })
#define assert_event_refused(event, ...)                                                           \
	assert_refused(event, NULL, (const char *[]){ __VA_ARGS__, NULL })
void assert_refused(const char *event, const char *function, const char *const *phrases);

/* Returns the names that @function matches, separated by "; ", until the next call. */
const char *names_of(const char *function);
/* Each match must be timed for a NULL @reason, and else untimed with @reason in the clause. */
void assert_timing(const char *function, const char *reason);

int targets_teardown(void **state);
