/* burst MILLISECONDS: uses that much CPU time, prints the truth and exits. It has no rounds. */
#include "stolen.h"

static FRAME long short_life(long duration_ns)
{
	return burn_cpu(duration_ns);
}

int main(int argc, char **argv)
{
	require(argc == 2);

	long start_stolen_ns = stolen_ns(), start_ns = wall_ns();
	long spent_ns = short_life(strtol(argv[1], NULL, 10) * MS);

	printf("pid=%d cpu_ns=%ld wall_ns=%ld stolen_ns=%ld\n", getpid(), spent_ns,
	       wall_ns() - start_ns, stolen_since(start_stolen_ns));
	return 0;
}
