/* Something of everything that the clients show: a pool of parked workers, a thread that waits for
 * another's lock, and a name that would steer a terminal. */
#include "workload.h"

enum {
	WORKERS = 500
};

static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t clerk_tid;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;

static FRAME void *await_work(void *unused)
{
	pthread_mutex_lock(&queue);
	while (pthread_cond_wait(&has_work, &queue) == 0)
		continue;
	return unused;
}

static FRAME void *read_ledger(void *unused)
{
	clerk_tid = gettid();
	pthread_mutex_lock(&ledger);
	pthread_mutex_unlock(&ledger);
	return unused;
}

static FRAME void audit_ledger(void)
{
	pthread_mutex_lock(&ledger);

	pthread_t clerk = start_thread("\033]0;x\a\n\xc2\x9b\xff", read_ledger, NULL);

	while (!clerk_tid)
		sleep_ns(MS);
	await_sleep_of(clerk_tid);
	clerk_tid = 0;
	burn_cpu(100 * MS);
	pthread_mutex_unlock(&ledger);
	pthread_join(clerk, NULL);
}

int main(void)
{
	for (int i = 0; i < WORKERS; i++)
		start_thread("worker", await_work, NULL);
	announce_ready();
	for (;;) {
		await_round();
		audit_ledger();
		puts("done=1");
	}
}
