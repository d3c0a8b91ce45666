/* Durations and points in time, as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define MOMENT_MAX_UNIX_SECONDS INT64_C(9214646400)

/* Takes "10ms", "1.5s", "1H30M" or "7 days". A bare number counts in @bare_unit_ns, and if that is
 * 0 only 0 can do without a unit. The limit is 100 years. */
bool moment_parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *duration_ns);
/* Takes RFC 3339 with a zone, Unix seconds, "now", "now-5m" or "-5m", from 1970 to 2261. Unix
 * seconds that look like a time of day or a date need an "@" before them. Never gives 0, which a
 * time_span reserves. */
bool moment_parse(const char *text, uint64_t now_unix_ns, uint64_t *unix_ns);
/* For a time that was refused, returns a few words on what is ambiguous about it, or NULL. */
const char *moment_explain(const char *text);
/* Appends RFC 3339 in UTC, to the microsecond. */
void moment_print(struct buffer *text, uint64_t unix_ns);
