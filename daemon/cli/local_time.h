/* Times as people type them at a command line, and as dwell, date(1) and logs print them: "03:12",
 * "2027-01-02 10:15", "Jan 2 3pm", "yesterday". Their zone is this process's unless they name one.
 * A daemon never reads these, since its zone may be another. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* A day alone means its start. A time without a day is the latest one that has passed, unless it
 * ends a range that begins at @start, as that was typed. @start may be NULL.
 *
 * Returns 0, -ENOMSG if @text has no such form, or -EINVAL with the cause and the fix in @why. */
int local_time_parse(const char *text, const char *start, uint64_t now_unix_ns, uint64_t *unix_ns,
		     struct buffer *why);
