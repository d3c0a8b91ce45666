/* Two threads spin on one CPU. Neither ever blocks, so each is either running or runnable. */
#include "workload.h"

static long deadline_ns;

static FRAME void compete(void)
{
	burn_until(deadline_ns);
}

static void *rival(void *unused)
{
	burn_until(deadline_ns);
	return unused;
}

int main(void)
{
	pin_to_one_cpu();
	announce_ready();
	for (;;) {
		deadline_ns = await_deadline();

		pthread_t thread = start_thread("rival", rival, NULL);
		long start_ns = wall_ns(), start_cpu_ns = cpu_ns();

		compete();
		printf("wall_ns=%ld cpu_ns=%ld\n", wall_ns() - start_ns, cpu_ns() - start_cpu_ns);
		pthread_join(thread, NULL);
	}
}
