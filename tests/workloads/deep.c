/* deep DEPTH: spins and sleeps by turns under that many frames of recursion. */
#include "workload.h"

static FRAME void bottom(long turns)
{
	for (; turns > 0; turns--) {
		burn_cpu(20 * MS);
		sleep_ns(20 * MS);
	}
}

static FRAME void descend(long depth, long turns)
{
	if (depth > 1)
		descend(depth - 1, turns);
	else
		bottom(turns);
}

int main(int argc, char **argv)
{
	require(argc == 2);
	announce_ready();
	for (;;) {
		long turns = await_round() / (40 * MS), start_ns = wall_ns();

		descend(strtol(argv[1], NULL, 10), turns);
		printf("wall_ns=%ld\n", wall_ns() - start_ns);
	}
}
