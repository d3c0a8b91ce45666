/* Waits and runs for a moment in ever new stacks, 400 frames deep. */
#include "workload.h"

static FRAME void turn_right(int left);

static FRAME void rest(void)
{
	sleep_ns(20 * US);
}

static FRAME void turn_left(int left)
{
	if (!left)
		rest();
	else
		(random() % 2 ? turn_left : turn_right)(left - 1);
}

static FRAME void turn_right(int left)
{
	if (!left)
		rest();
	else
		(random() % 2 ? turn_left : turn_right)(left - 1);
}

int main(void)
{
	srandom((unsigned)getpid());
	announce_ready();
	for (;;) {
		long deadline_ns = await_deadline(), stacks = 0;

		for (; wall_ns() < deadline_ns; stacks++)
			turn_left(400);
		printf("stacks=%ld\n", stacks);
	}
}
