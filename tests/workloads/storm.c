/* storm THREADS: starts that many threads, each with a name of its own, and exits once they have
 * all worked, slept and ended. */
#include "workload.h"

enum {
	MAX_THREADS = 1000
};

static FRAME void *live_briefly(void *unused)
{
	burn_cpu(200 * US);
	sleep_ns(20 * MS);
	return unused;
}

int main(int argc, char **argv)
{
	long count = strtol(argv[argc - 1], NULL, 10);
	pthread_t threads[MAX_THREADS];
	char name[16];

	require(count <= MAX_THREADS);
	for (long i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "t%hu-%hu", (unsigned short)getpid(),
			 (unsigned short)i);
		threads[i] = start_thread(name, live_briefly, NULL);
	}
	for (long i = 0; i < count; i++)
		require(pthread_join(threads[i], NULL) == 0);
	return 0;
}
