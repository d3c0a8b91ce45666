/* burst MILLISECONDS: uses that much CPU time, prints the truth and exits. It has no rounds. */
#include "workload.h"

static FRAME long short_life(long duration_ns)
{
	return burn_cpu(duration_ns);
}

int main(int argc, char **argv)
{
	require(argc == 2);
	printf("pid=%d cpu_ns=%ld\n", getpid(), short_life(strtol(argv[1], NULL, 10) * MS));
	return 0;
}
