/* Spins on the clock, 32 frames deep, and sums the short gaps in which something else had the CPU.
 */
#include "workload.h"

enum {
	/* With main(), its three callers, spin() and the two frames of the clock. */
	DEPTH = 25,
	SHORTEST_GAP_NS = 400,
	LONGEST_GAP_NS = 200 * 1000,
};

FRAME static void spin(long deadline_ns)
{
	long start_ns = wall_ns(), before_ns = start_ns, gaps_ns = 0;

	for (long now_ns; (now_ns = wall_ns()) < deadline_ns; before_ns = now_ns)
		if (now_ns - before_ns > SHORTEST_GAP_NS && now_ns - before_ns < LONGEST_GAP_NS)
			gaps_ns += now_ns - before_ns;
	printf("gaps_ns=%ld wall_ns=%ld\n", gaps_ns, before_ns - start_ns);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME static void descend(int depth, long deadline_ns)
{
	volatile char locals[96];

	locals[0] = 0;
	if (depth > 1)
		descend(depth - 1, deadline_ns);
	else
		spin(deadline_ns);
	(void)locals[0];
}

int main(void)
{
	pin_to_one_cpu();
	announce_ready();
	for (;;)
		descend(DEPTH, await_deadline());
}
