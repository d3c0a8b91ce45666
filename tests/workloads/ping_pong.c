/* Two threads on one CPU pass a byte back and forth: context switches and little else. */
#include "workload.h"

static int there[2], back[2];

static FRAME void *pong(void *unused)
{
	for (;;) {
		receive_byte(there[0]);
		send_byte(back[1]);
	}
	return unused;
}

static FRAME void ping(long deadline_ns)
{
	while (wall_ns() < deadline_ns) {
		for (int i = 0; i < 100; i++) {
			send_byte(there[1]);
			receive_byte(back[0]);
		}
	}
}

static long count_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* The rate of switches should not depend on what else the machine runs. Where the scheduler groups
 * processes by session, a nice value counts only within one, and the group has its own. */
static void take_precedence(void)
{
	require(setpriority(PRIO_PROCESS, 0, -15) == 0);

	FILE *group = setsid() < 0 ? NULL : fopen("/proc/self/autogroup", "we");

	if (group)
		require(fputs("-15", group) >= 0 && fclose(group) == 0);
}

int main(void)
{
	require(pipe(there) == 0 && pipe(back) == 0);
	take_precedence();
	pin_to_one_cpu();
	start_thread("pong", pong, NULL);
	announce_ready();
	for (;;) {
		long deadline_ns = await_deadline(), start_ns = wall_ns();
		long switches = count_switches();

		ping(deadline_ns);
		printf("switches=%ld wall_ns=%ld\n", count_switches() - switches,
		       wall_ns() - start_ns);
	}
}
