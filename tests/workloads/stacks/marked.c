/* marked [MILLISECONDS]: spins for that much CPU time and exits, or else in rounds.
 * Tests copy the file and give marked_function another name in each copy. */
#include "../workload.h"

static FRAME void marked_function(clockid_t clock, long deadline_ns)
{
	while (clock_ns(clock) < deadline_ns)
		for (int i = 0; i < 4; i++)
			burn();
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		marked_function(CLOCK_THREAD_CPUTIME_ID, cpu_ns() + strtol(argv[1], NULL, 10) * MS);
		return 0;
	}
	announce_ready();
	for (;;) {
		marked_function(CLOCK_MONOTONIC, await_deadline());
		printf("pid=%d\n", getpid());
	}
}
