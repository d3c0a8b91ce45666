/* nappers THREADS NAP_MS: one line starts that many threads, which nap again and again, and the
 * next ends them. Of every four, one takes turns between two callers. */
#include "workload.h"

static long nap_ns;
static _Atomic int is_over;
static _Atomic long slept_ns[2];

static FRAME void nap(long duration_ns, _Atomic long *sum_ns)
{
	long start_ns = wall_ns();

	sleep_ns(duration_ns);
	*sum_ns += wall_ns() - start_ns;
}

static FRAME void nap_elsewhere(void)
{
	nap(nap_ns, &slept_ns[1]);
}

static FRAME void *live(void *argument)
{
	long number = (long)argument, duration_ns = random() % nap_ns;

	for (long turn = 0; !is_over; turn++) {
		if (number % 4 == 0 && turn % 2)
			nap_elsewhere();
		else
			nap(duration_ns, &slept_ns[0]);
		duration_ns = nap_ns;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long count = strtol(argv[argc - 2], NULL, 10);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t attributes;

	nap_ns = strtol(argv[argc - 1], NULL, 10) * MS;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	pthread_attr_setguardsize(&attributes, 0);
	announce_ready();
	for (;;) {
		await_round();
		is_over = 0;
		slept_ns[0] = slept_ns[1] = 0;
		for (long i = 0; i < count; i++)
			// NOLINTNEXTLINE(performance-no-int-to-ptr): a number for the thread
			require(pthread_create(&threads[i], &attributes, live, (void *)i) == 0);
		report_pid();
		sleep_ns(await_round());
		is_over = 1;
		for (long i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
		printf("usual_ns=%ld elsewhere_ns=%ld\n", slept_ns[0], slept_ns[1]);
	}
}
