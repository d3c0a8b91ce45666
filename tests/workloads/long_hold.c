/* Two threads fight over a mutex with short holds, and now and then one of them keeps it for long.
 *
 *     long_hold HOLDS POLLERS
 *
 * A round has HOLDS long holds, each as long as the round's seconds say. POLLERS more threads wake
 * every 20 ms. The victim's wait lasts at least from when the holder finds it asleep until the
 * unlock, and at most as long as its call. */
#include <stdatomic.h>

#include "workload.h"

enum {
	SHORT_HOLDS = 1000,
	MAX_LONG_HOLDS = 64
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* The victim stands back until a long hold has begun. Or its request could first lose the mutex to
 * short holds, and so last longer than any one wait. */
enum {
	SHORT,
	ANNOUNCED,
	EXPECTED,
	HELD,
	WANTED
};
static atomic_int phase, stalls, is_over, victim_tid;
static long least_ns[MAX_LONG_HOLDS], most_ns[MAX_LONG_HOLDS];

static void await_phase(int wanted)
{
	while (phase != wanted)
		sleep_ns(100 * US);
}

static FRAME void serve_request(void)
{
	int is_long = phase == HELD;

	if (is_long)
		phase = WANTED;

	long start_ns = wall_ns();

	pthread_mutex_lock(&mutex);
	if (is_long) {
		most_ns[stalls++] = wall_ns() - start_ns;
		phase = SHORT;
	}
	burn_until(wall_ns() + 10 * US);
	pthread_mutex_unlock(&mutex);
}

static FRAME void *be_victim(void *unused)
{
	victim_tid = gettid();
	while (!is_over) {
		if (phase == ANNOUNCED) {
			phase = EXPECTED;
			await_phase(HELD);
		}
		serve_request();
		burn_until(wall_ns() + 10 * US);
	}
	return unused;
}

static FRAME void hold_briefly(void)
{
	pthread_mutex_lock(&mutex);
	burn_until(wall_ns() + 10 * US);
	pthread_mutex_unlock(&mutex);
}

static FRAME void hold_for_long(long duration_ns)
{
	phase = ANNOUNCED;
	await_phase(EXPECTED);
	pthread_mutex_lock(&mutex);
	phase = HELD;
	await_phase(WANTED);
	await_sleep_of(victim_tid);

	long start_ns = wall_ns();

	sleep_ns(duration_ns);
	least_ns[stalls] = wall_ns() - start_ns;
	pthread_mutex_unlock(&mutex); /* the long hold ends */
	await_phase(SHORT);
}

static FRAME void *poll_for_ever(void *unused)
{
	for (;;)
		sleep_ns(20 * MS);
	return unused;
}

int main(int argc, char **argv)
{
	require(argc == 3 && strtol(argv[1], NULL, 10) <= MAX_LONG_HOLDS);
	for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
		start_thread("poller", poll_for_ever, NULL);
	announce_ready();
	for (;;) {
		long duration_ns = await_round(), holds = strtol(argv[1], NULL, 10);

		stalls = is_over = 0;

		pthread_t victim = start_thread("victim", be_victim, NULL);

		for (long i = 0; i < holds; i++) {
			for (int j = 0; j < SHORT_HOLDS; j++)
				hold_briefly();
			hold_for_long(duration_ns);
		}
		is_over = 1;
		pthread_join(victim, NULL);
		for (int i = 0; i < stalls; i++)
			printf("least_%d=%ld most_%d=%ld ", i, least_ns[i], i, most_ns[i]);
		puts("");
	}
}
