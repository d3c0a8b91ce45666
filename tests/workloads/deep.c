/* deep DEPTH: spins and sleeps by turns under that many frames of recursion. */
#include "workload.h"

static FRAME void bottom(long deadline_ns)
{
	while (wall_ns() < deadline_ns) {
		burn_cpu(20 * MS);
		sleep_ns(20 * MS);
	}
}

static FRAME void descend(long depth, long deadline_ns)
{
	if (depth > 1)
		descend(depth - 1, deadline_ns);
	else
		bottom(deadline_ns);
}

int main(int argc, char **argv)
{
	require(argc == 2);
	announce_ready();
	for (;;) {
		long deadline_ns = await_deadline(), start_ns = wall_ns();

		descend(strtol(argv[1], NULL, 10), deadline_ns);
		printf("wall_ns=%ld\n", wall_ns() - start_ns);
	}
}
