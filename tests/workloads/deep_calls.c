/* deep_calls KIND DEPTH hits a "marker", a "call" or a "tracepoint" over and over, beneath DEPTH
 * more frames. It keeps frame pointers, so that any tool can walk it. */
#include <sys/sdt.h>

#include "workload.h"

static long hits;

FRAME void callee(void)
{
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
}

FRAME static void hit(char kind, long deadline_ns)
{
	while (wall_ns() < deadline_ns) {
		for (int i = 0; i < 1000; i++, hits++) {
			if (kind == 'm')
				STAP_PROBE(bench, mark);
			else if (kind == 'c')
				callee();
			else
				getppid();
		}
	}
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME static void descend(long depth, char kind, long deadline_ns)
{
	if (depth > 1)
		descend(depth - 1, kind, deadline_ns);
	else
		hit(kind, deadline_ns);
}

int main(int count, char **arguments)
{
	require(count == 3);
	announce_ready();
	for (;;) {
		long deadline_ns = await_deadline(), start_ns = cpu_ns();

		hits = 0;
		descend(strtol(arguments[2], NULL, 10), *arguments[1], deadline_ns);
		printf("hits=%ld cpu_ns=%ld\n", hits, cpu_ns() - start_ns);
	}
}
