/* Spends 60, 30 and 10% of its CPU time in three call paths. The first two end in the same leaf,
 * so only unwinding tells them apart, and the third goes through a shared library. */
#include "libburn.h"
#include "stolen.h"

static FRAME void shared_leaf(long duration_ns)
{
	burn_cpu(duration_ns);
}

static FRAME void heavy_path(long duration_ns)
{
	shared_leaf(duration_ns);
}

static FRAME void medium_step(long duration_ns)
{
	shared_leaf(duration_ns);
}

static FRAME void medium_path(long duration_ns)
{
	medium_step(duration_ns);
}

static FRAME void light_path(long duration_ns)
{
	library_entry(duration_ns);
}

int main(void)
{
	static void (*const paths[])(long) = { heavy_path, medium_path, light_path };
	static const long shares[] = { 60, 30, 10 };

	stolen_ns(); /* the first call is slow */
	announce_ready();
	for (;;) {
		long deadline_ns = await_cpu_deadline();
		long start_stolen_ns = stolen_ns(), start_ns = cpu_ns(), spent_ns[3] = { 0 };

		while (cpu_ns() < deadline_ns) {
			/* Cycles of one length could keep in step with the samples. */
			long unit_ns = MS / 2 + random() % MS;

			for (int i = 0; i < 3; i++) {
				long before_ns = cpu_ns();

				paths[i](shares[i] * unit_ns);
				spent_ns[i] += cpu_ns() - before_ns;
			}
		}
		printf("heavy_ns=%ld medium_ns=%ld light_ns=%ld cpu_ns=%ld stolen_ns=%ld\n",
		       spent_ns[0], spent_ns[1], spent_ns[2], cpu_ns() - start_ns,
		       stolen_since(start_stolen_ns));
	}
}
