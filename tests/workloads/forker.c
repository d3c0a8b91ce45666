/* forker COMMAND...: in each round a forked child uses the round's length in CPU time, prints the
 * truth, and then becomes COMMAND. */
#include <sys/wait.h>

#include "stolen.h"

static FRAME long before_exec(long duration_ns)
{
	return burn_cpu(duration_ns);
}

int main(int argc, char **argv)
{
	require(argc > 1);
	announce_ready();
	for (;;) {
		long duration_ns = await_round();
		pid_t child = fork();

		require(child >= 0);
		if (child == 0) {
			long start_stolen_ns = stolen_ns(), spent_ns = before_exec(duration_ns);

			printf("pid=%d cpu_ns=%ld stolen_ns=%ld\n", getpid(), spent_ns,
			       stolen_since(start_stolen_ns));
			require(execv(argv[1], argv + 1) == 0);
		}
		require(waitpid(child, NULL, 0) == child);
	}
}
