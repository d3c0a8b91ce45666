/* A thread waits on a condition variable until the first round. By then its stack is out of the
 * page tables, as if it had been swapped out. */
#include <sys/mman.h>

#include "workload.h"

enum {
	STACK_BYTES = 1 << 20
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int woken_fds[2];

static FRAME void *await_work(void *unused)
{
	pthread_setname_np(pthread_self(), "paged-out");
	pthread_mutex_lock(&mutex);
	pthread_cond_wait(&condition, &mutex);
	send_byte(woken_fds[1]);
	return unused;
}

int main(void)
{
	/* Shared pages keep their contents. */
	void *stack =
		mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	require(pipe(woken_fds) == 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_BYTES);
	require(pthread_create(&thread, &attributes, await_work, NULL) == 0);
	announce_ready();
	await_round();
	require(madvise(stack, STACK_BYTES, MADV_DONTNEED) == 0);
	pthread_cond_signal(&condition);
	/* pthread_join() would touch the top of that stack. */
	receive_byte(woken_fds[0]);
	report_pid();
	await_round();
}
