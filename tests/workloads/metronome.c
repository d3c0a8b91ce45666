/* Wakes a hundred times a second by the clock, and does two equal chores each time. */
#include "workload.h"

static const long BEAT_NS = 10 * MS, CHORE_NS = 2 * MS;

static FRAME void first_chore(void)
{
	burn_cpu(CHORE_NS);
}

static FRAME void second_chore(void)
{
	burn_cpu(CHORE_NS);
}

int main(void)
{
	announce_ready();
	for (;;) {
		long beats = await_round() / BEAT_NS;

		for (long i = 0; i < beats; i++) {
			sleep_ns(BEAT_NS - wall_ns() % BEAT_NS);
			first_chore();
			second_chore();
		}
		printf("beats=%ld\n", beats);
	}
}
