/* Two threads spin on one CPU. Neither ever blocks, so each is either running or runnable. */
#include "stolen.h"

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
	stolen_ns(); /* the first call is slow */
	announce_ready();
	for (;;) {
		deadline_ns = await_deadline();

		pthread_t thread = start_thread("rival", rival, NULL);
		long start_stolen_ns = stolen_ns();
		long start_ns = wall_ns(), start_cpu_ns = cpu_ns();

		compete();
		printf("wall_ns=%ld cpu_ns=%ld stolen_ns=%ld\n", wall_ns() - start_ns,
		       cpu_ns() - start_cpu_ns, stolen_since(start_stolen_ns));
		pthread_join(thread, NULL);
	}
}
