/* Lets long work end early once its result is no longer wanted.
 *
 * A thread sets a check around a piece of work, whose loops ask interrupt_is_requested(). After a
 * yes the work may return anything that is safe to free: whoever set the check discards it. */
#pragma once

#include <stdbool.h>

typedef bool interrupt_check_fn(void *context);

/* @check runs on this thread, every few milliseconds at most. */
void interrupt_begin(interrupt_check_fn *check, void *context);
/* Returns whether the work was told to stop. */
bool interrupt_end(void);

/* Costs a read of the clock. Once true, it stays so. False on a thread without a check. */
bool interrupt_is_requested(void);
