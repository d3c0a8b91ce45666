/* heir [COMMAND...]: a second thread outlasts the main one. With a command, it spins and then
 * executes that. Without, the main thread exits at once and the other runs rounds. */
#include "../workload.h"

static FRAME void *replace_process(void *command)
{
	char **words = command;

	burn_cpu(100 * MS);
	require(execv(words[0], words) == 0);
	return NULL;
}

static FRAME void *outlive_leader(void *leader)
{
	require(pthread_join((pthread_t)leader, NULL) == 0);
	announce_ready();
	for (;;) {
		burn_until_cpu(await_cpu_deadline());
		printf("tid=%d\n", gettid());
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return pthread_join(start_thread("heir", replace_process, argv + 1), NULL);
	start_thread("heir", outlive_leader, (void *)pthread_self());
	pthread_exit(NULL);
}
