#include "workload.h"

FRAME long library_nap(long duration_ns)
{
	struct timespec duration = { .tv_nsec = duration_ns };

	return nanosleep(&duration, NULL) + 1;
}
