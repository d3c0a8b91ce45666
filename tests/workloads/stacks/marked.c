/* marked [MILLISECONDS]: spins for that much CPU time and exits, or else in rounds.
 * Tests copy the file and give marked_function another name in each copy. */
#include "../workload.h"

static FRAME void marked_function(long duration_ns)
{
	for (long deadline_ns = cpu_ns() + duration_ns; cpu_ns() < deadline_ns;)
		for (int i = 0; i < 4; i++)
			burn();
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		marked_function(strtol(argv[1], NULL, 10) * MS);
		return 0;
	}
	announce_ready();
	for (;;) {
		marked_function(await_round());
		report_pid();
	}
}
