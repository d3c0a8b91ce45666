/* spawner COUNT COMMAND...: runs the command that many times, one after another. */
#include <sys/wait.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	require(argc > 2);
	for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
		int status;
		pid_t child = fork();

		if (child == 0)
			require(execv(argv[2], argv + 2) == 0);
		require(child > 0 && waitpid(child, &status, 0) == child && status == 0);
	}
	return 0;
}
