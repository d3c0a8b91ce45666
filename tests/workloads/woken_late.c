/* A real-time thread wakes the main thread and then keeps their only CPU for a while. So each of
 * the main thread's waits has a blocked and a runnable part, and the clock tells where they meet.
 * The parts may be off by doubt_ns: the time of the call that wakes, and that of the one that
 * waits.
 */
#include "workload.h"

static int requests[2], replies[2];
static _Atomic long woken_at_ns, doubt_ns;

static void *wake_and_hog(void *unused)
{
	require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
	for (;;) {
		receive_byte(requests[0]);
		sleep_ns(200 * MS);
		woken_at_ns = wall_ns();
		send_byte(replies[1]);
		doubt_ns += wall_ns() - woken_at_ns;
		burn_until(woken_at_ns + 100 * MS);
	}
	return unused;
}

static FRAME void await_reply(void)
{
	receive_byte(replies[0]);
}

int main(void)
{
	require(pipe(requests) == 0 && pipe(replies) == 0);
	pin_to_one_cpu();
	start_thread("hog", wake_and_hog, NULL);
	announce_ready();
	for (;;) {
		long deadline_ns = await_deadline(), blocked_ns = 0, runnable_ns = 0;

		while (wall_ns() < deadline_ns) {
			send_byte(requests[1]);

			long start_cpu_ns = cpu_ns(), start_ns = wall_ns();

			await_reply();
			runnable_ns += wall_ns() - woken_at_ns;
			doubt_ns += cpu_ns() - start_cpu_ns;
			blocked_ns += woken_at_ns - start_ns;
		}
		printf("blocked_ns=%ld runnable_ns=%ld doubt_ns=%ld\n", blocked_ns, runnable_ns,
		       doubt_ns);
		doubt_ns = 0;
	}
}
