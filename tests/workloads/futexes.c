/* A thread for each use of a futex, named after it. Many of them wait on the value 2. They stay
 * blocked until the first round, which ends all their waits. With an argument, that many idle
 * threads are started first. It is also built with musl. */
#include <limits.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "workload.h"

/* musl-gcc has no kernel headers. */
enum {
	FUTEX_WAIT = 0,
	FUTEX_WAKE = 1,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_PRIVATE_FLAG = 128,
	FUTEX_CLOCK_REALTIME = 256,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, robust_mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_cond_t conditions[2]; /* a private and a shared one */
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_t joined[2];
static sem_t semaphore, may_end;
static int counter = 2, shared_counters[2] __attribute__((aligned(64))) = { 2, 77 };

static struct timespec in_an_hour(void)
{
	return (struct timespec){ .tv_sec = time(NULL) + 3600 };
}

static void futex(int *word, int operation, int value)
{
	syscall(SYS_futex, word, operation, value, NULL, NULL, -1);
}

static void *await_end(void *exit_word)
{
	if (exit_word)
		syscall(SYS_set_tid_address, exit_word);
	sem_post(&semaphore);
	sem_wait(&may_end);
	return NULL;
}

static void join(void)
{
	pthread_join(joined[0], NULL);
}

static void join_with_timeout(void)
{
	struct timespec until = in_an_hour();

	pthread_timedjoin_np(joined[1], NULL, &until);
}

#ifdef __GLIBC__
static int join_state = 2;

/* As glibc does from 2.43 on: the word that the kernel clears holds a state, and not an ID. */
static void join_by_state(void)
{
	futex(&join_state, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 2);
}
#endif

static void take_mutex(void)
{
	pthread_mutex_lock(&mutex);
}

static void take_robust_mutex(void)
{
	pthread_mutex_lock(&robust_mutex);
}

static FRAME void take_own_mutex(void)
{
	futex(&counter, FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG, 2);
}

static void take_rwlock(void)
{
	pthread_rwlock_wrlock(&rwlock);
}

static void await_signal(pthread_cond_t *condition)
{
	pthread_mutex_lock(&guard);
	pthread_cond_wait(condition, &guard);
	pthread_mutex_unlock(&guard);
}

static void await_condition(void)
{
	await_signal(&conditions[0]);
}

static void await_shared_condition(void)
{
	await_signal(&conditions[1]);
}

static void await_semaphore(void)
{
	sem_wait(&semaphore);
}

/* In its second round, glibc's barrier for two waits on 2. */
static void await_barrier(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

static void await_counter(void)
{
	futex(&counter, FUTEX_WAIT | FUTEX_PRIVATE_FLAG, 2);
}

static void await_counter_by_bitset(void)
{
	futex(&counter, FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG, 2);
}

static void await_shared_two(void)
{
	futex(&shared_counters[0], FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 2);
}

static void await_shared_counter(void)
{
	futex(&shared_counters[1], FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 77);
}

static const struct way {
	const char *name;
	void (*block)(void);
} ways[] = {
	{ "join", join },
	{ "timed-join", join_with_timeout },
#ifdef __GLIBC__
	{ "join-by-state", join_by_state },
#endif
	{ "mutex", take_mutex },
	{ "robust-mutex", take_robust_mutex },
	{ "own-mutex", take_own_mutex },
	{ "rwlock", take_rwlock },
	{ "condition", await_condition },
	{ "shared-cond", await_shared_condition },
	{ "semaphore", await_semaphore },
	{ "barrier", await_barrier },
	{ "counter", await_counter },
	{ "bitset-counter", await_counter_by_bitset },
	{ "shared-two", await_shared_two },
	{ "shared-counter", await_shared_counter },
};

static FRAME void *block_once(void *way)
{
	pthread_setname_np(pthread_self(), ((const struct way *)way)->name);
	((const struct way *)way)->block();
	for (;;)
		pause();
	return NULL;
}

static void *rest(void *unused)
{
	pause();
	return unused;
}

static void prepare(void)
{
	pthread_mutexattr_t robust;
	pthread_condattr_t shared;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust_mutex, &robust);
	pthread_condattr_init(&shared);
	pthread_condattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_cond_init(&conditions[0], NULL);
	pthread_cond_init(&conditions[1], &shared);
	pthread_barrier_init(&barrier, NULL, 2);
	sem_init(&semaphore, 0, 0);
	sem_init(&may_end, 0, 0);
	pthread_mutex_lock(&mutex);
	pthread_mutex_lock(&robust_mutex);
	pthread_rwlock_rdlock(&rwlock);
	for (int i = 0; i < 2; i++) {
		joined[i] = start_thread("joined", await_end, NULL);
		sem_wait(&semaphore);
	}
#ifdef __GLIBC__
	start_thread("joined", await_end, &join_state);
	sem_wait(&semaphore);
#endif
}

static void wake_all(void)
{
	for (int i = 0; i < 3; i++)
		sem_post(&may_end);
	pthread_mutex_unlock(&mutex);
	pthread_mutex_unlock(&robust_mutex);
	pthread_rwlock_unlock(&rwlock);
	sem_post(&semaphore);
	pthread_barrier_wait(&barrier);
	futex(&counter, FUTEX_WAKE | FUTEX_PRIVATE_FLAG, INT_MAX);
	for (int i = 0; i < 2; i++) {
		pthread_cond_signal(&conditions[i]);
		futex(&shared_counters[i], FUTEX_WAKE, INT_MAX);
	}
}

int main(int argc, char **argv)
{
	for (int i = argc > 1 ? atoi(argv[1]) : 0; i > 0; i--)
		start_thread("crowd", rest, NULL);
	prepare();
	for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]); i++)
		start_thread(ways[i].name, block_once, (void *)&ways[i]);
	pthread_barrier_wait(&barrier);
	announce_ready();
	await_round();
	wake_all();
	report_pid();
	await_round();
}
