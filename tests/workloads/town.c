/* town PROCESSES THREADS NAP_MS: that many processes have that many threads each. A thread works
 * for a moment after each nap, at one of 32 depths. Only the first process takes part in the
 * protocol. */
#include "workload.h"

static long nap_ns;

static FRAME void nap_at_depth(long depth)
{
	if (depth) {
		nap_at_depth(depth - 1);
		return;
	}
	sleep_ns(nap_ns / 2 + random() * (nap_ns >> 16) / (RAND_MAX >> 16));
	burn();
}

static FRAME void *live(void *unused)
{
	for (;;)
		nap_at_depth(random() % 32);
	return unused;
}

static void start_threads(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_attr_setguardsize(&attributes, 0);
	for (; count > 0; count--)
		require(pthread_create(&thread, &attributes, live, NULL) == 0);
}

/* Each runs exec, to have mappings of its own, and closes its output once it has its threads. */
static void start_processes(long count, char **argv)
{
	int started[2];
	char byte;

	require(pipe(started) == 0);
	for (; count > 0; count--) {
		pid_t child = fork();

		require(child >= 0);
		if (child > 0)
			continue;
		dup2(started[1], STDOUT_FILENO);
		close(started[1]);
		require(execl(argv[0], argv[0], "0", argv[2], argv[3], NULL) == 0);
	}
	close(started[1]);
	require(read(started[0], &byte, 1) == 0);
}

int main(int argc, char **argv)
{
	require(argc == 4);

	long processes = strtol(argv[1], NULL, 10);

	nap_ns = strtol(argv[3], NULL, 10) * MS;
	srandom((unsigned)getpid());
	start_processes(processes - 1, argv);
	start_threads(strtol(argv[2], NULL, 10) - 1);
	if (processes)
		announce_ready();
	else
		close(STDOUT_FILENO);
	live(NULL);
}
