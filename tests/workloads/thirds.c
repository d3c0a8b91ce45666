/* thirds ROUND_NS: rounds of that length by the clock, a third of each in three functions. */
#include "workload.h"

#define PHASE(name)                                                                                \
	static FRAME long name(long until_ns)                                                      \
	{                                                                                          \
		long start_ns = cpu_ns();                                                          \
                                                                                                   \
		while (wall_ns() < until_ns)                                                       \
			continue;                                                                  \
		return cpu_ns() - start_ns;                                                        \
	}

PHASE(first)
PHASE(second)
PHASE(third)

int main(int argc, char **argv)
{
	long round_ns = strtol(argv[argc - 1], NULL, 10);

	announce_ready();
	for (;;) {
		long deadline_ns = await_cpu_deadline(), first_ns = 0, second_ns = 0, third_ns = 0;

		while (cpu_ns() < deadline_ns) {
			long start_ns = wall_ns() / round_ns * round_ns;

			first_ns += first(start_ns + round_ns / 3);
			second_ns += second(start_ns + 2 * round_ns / 3);
			third_ns += third(start_ns + round_ns);
		}
		printf("first=%ld second=%ld third=%ld\n", first_ns, second_ns, third_ns);
	}
}
