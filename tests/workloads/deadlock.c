/* Two threads take two locks in opposite orders, and never run again. */
#include "workload.h"

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static FRAME void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(second);
}

static FRAME void *left_then_right(void *unused)
{
	take_both(&left, &right);
	return unused;
}

static FRAME void *right_then_left(void *unused)
{
	take_both(&right, &left);
	return unused;
}

int main(void)
{
	pthread_barrier_init(&both_hold_one, NULL, 3);
	start_thread("left-first", left_then_right, NULL);
	start_thread("right-first", right_then_left, NULL);
	pthread_barrier_wait(&both_hold_one);
	announce_ready();
	for (;;)
		await_round();
}
