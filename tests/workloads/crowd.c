/* crowd THREADS: that many threads sleep for ever. */
#include "workload.h"

static FRAME void *doze(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_attr_setguardsize(&attributes, 0);
	for (long left = strtol(argv[argc - 1], NULL, 10); left > 0; left--)
		if (pthread_create(&thread, &attributes, doze, NULL))
			return EXIT_FAILURE;
	announce_ready();
	doze(NULL);
}
