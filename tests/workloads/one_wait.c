/* Sleeps through each round in a single wait, and tells when that began and ended. */
#include "workload.h"

static FRAME void long_wait(long duration_ns)
{
	sleep_ns(duration_ns);
}

int main(void)
{
	announce_ready();
	for (;;) {
		long duration_ns = await_round(), start_ns = clock_ns(CLOCK_REALTIME);

		long_wait(duration_ns);
		printf("start_ns=%ld end_ns=%ld\n", start_ns, clock_ns(CLOCK_REALTIME));
	}
}
