/* twins THREADS: that many threads wait in step, for a second each in first() and second(). The two
 * waits have the same system call, first argument, program counter and stack pointer. */
#include "workload.h"

static long start_ns;

static FRAME void sleep_until(long until_ns)
{
	struct timespec until = { until_ns / (1000 * MS), until_ns % (1000 * MS) };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static FRAME void first(long until_ns)
{
	sleep_until(until_ns);
}

static FRAME void second(long until_ns)
{
	sleep_until(until_ns);
}

static FRAME void *live(void *unused)
{
	for (long round_ns = start_ns + random() % (100 * MS);; round_ns += 2000 * MS) {
		first(round_ns + 1000 * MS);
		second(round_ns + 2000 * MS);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	start_ns = wall_ns();
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	pthread_attr_setguardsize(&attributes, 0);
	for (long count = strtol(argv[argc - 1], NULL, 10); count > 0; count--)
		require(pthread_create(&thread, &attributes, live, NULL) == 0);
	announce_ready();
	for (;;)
		await_round();
}
