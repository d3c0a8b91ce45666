/* One thread waits 20 us often, 2 ms rarely, and 50 ms ten times in a round. */
#include <sys/prctl.h>

#include "workload.h"

enum {
	STALLS = 10
};

struct tally {
	long elapsed_ns, waits;
};

static FRAME void brief_waits(void)
{
	for (long left = 50 + random() % 100; left > 0; left--)
		sleep_ns(20 * US);
}

static FRAME void medium_wait(void)
{
	sleep_ns(2 * MS);
}

static FRAME void stall(void)
{
	sleep_ns(50 * MS);
}

static long count_blocks(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* Only elapsed time is a sound truth here: the thread's CPU clock takes in some microseconds of
 * each wake-up, a large part of a brief wait. Some of those end before the thread has blocked. */
static void tally_up(struct tally *tally, void (*waits)(void))
{
	long blocks = count_blocks(), start_ns = wall_ns();

	waits();
	tally->elapsed_ns += wall_ns() - start_ns;
	tally->waits += count_blocks() - blocks;
}

int main(void)
{
	require(prctl(PR_SET_TIMERSLACK, 1) == 0);
	/* Waits for a CPU would drown the short ones on a busy machine. */
	require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
	announce_ready();
	for (;;) {
		long duration_ns = await_round(), start_ns = wall_ns();
		struct tally brief = { 0 }, medium = { 0 }, stalls = { 0 };

		for (int i = 1; i <= STALLS; i++) {
			while (wall_ns() < start_ns + duration_ns * i / STALLS - 50 * MS) {
				tally_up(&brief, brief_waits);
				tally_up(&medium, medium_wait);
			}
			tally_up(&stalls, stall);
		}
		printf("brief_ns=%ld briefs=%ld medium_ns=%ld mediums=%ld stall_ns=%ld stalls=%ld\n",
		       brief.elapsed_ns, brief.waits, medium.elapsed_ns, medium.waits,
		       stalls.elapsed_ns, stalls.waits);
	}
}
