/* Named threads that spin, sleep, contend for a lock and talk through a pipe, without end.
 * Each burst of running time errs by up to a sample, so the bursts are few. */
#include "workload.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int pipe_fds[2];

static FRAME void hold_lock(void)
{
	pthread_mutex_lock(&lock);
	burn_until(wall_ns() + 4 * MS);
	sleep_ns(24 * MS);
	pthread_mutex_unlock(&lock);
}

static void spin(void)
{
	burn_until(wall_ns() + 50 * MS);
}

static void nap(void)
{
	sleep_ns(67 * MS);
}

static void contend(void)
{
	hold_lock();
	sleep_ns(4 * MS);
}

static void produce(void)
{
	sleep_ns(44 * MS);
	send_byte(pipe_fds[1]);
}

static void consume(void)
{
	receive_byte(pipe_fds[0]);
}

static void do_everything(void)
{
	burn_until(wall_ns() + 10 * MS);
	nap();
	contend();
	consume();
}

static struct role {
	const char *name;
	void (*step)(void);
} roles[] = {
	{ "spinner", spin },
	{ "sleeper", nap },
	{ "locker-1", contend },
	{ "locker-2", contend },
	{ "writer", produce },
	{ "reader", consume },
	{ "all-rounder", do_everything },
};

static FRAME void *play(void *role)
{
	for (;;)
		((struct role *)role)->step();
	return NULL;
}

int main(void)
{
	require(pipe(pipe_fds) == 0);
	for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++)
		start_thread(roles[i].name, play, &roles[i]);
	announce_ready();
	for (;;)
		await_round();
}
