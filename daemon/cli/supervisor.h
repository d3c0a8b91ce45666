/* What dwell tells systemd. Under no service manager, each call does nothing. */
#pragma once

#include <stdint.h>

/* Starts as all zeroes. */
struct supervisor {
	uint64_t interval_ns; /* between signs of life, or 0 if none are wanted */
	const char *address, *trouble;
};

/* @address must outlive @supervisor. */
void supervisor_ready(struct supervisor *supervisor, const char *address);
/* Gives the watchdog a sign of life, unless there is @trouble, which is a constant. Returns the
 * time by which it must be called again. */
uint64_t supervisor_report(struct supervisor *supervisor, const char *trouble);
void supervisor_stopping(void);
