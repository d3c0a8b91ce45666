/* The time that somebody asks about. */
#pragma once

#include <stdint.h>

/* At most one of the three ways is set. All zeroes is this instant. */
struct time_span {
	uint64_t next_ns;
	uint64_t last_ns;
	uint64_t from_unix_ns, to_unix_ns; /* an end of 0 is now */
};
